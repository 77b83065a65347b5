// The lesson as one file. The part of its address after # holds the view.

const lesson = new Lesson(JSON.parse(document.getElementById("lesson").textContent), new OwnAddress("hash"), false);
document.querySelector("main").append(lesson.node);
addEventListener("popstate", () => lesson.follow());
