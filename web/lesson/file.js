// The lesson as one file. The part of its address after # holds the view.

import { OwnAddress } from "../shared/address.js";
import { select } from "../shared/dom.js";
import { Lesson } from "./lesson.js";

const lesson = new Lesson(JSON.parse(document.getElementById("lesson").textContent), new OwnAddress("hash"), false);
document.querySelector("main").append(lesson.node);
addEventListener("popstate", () => lesson.follow());

const SCHEMES = { "light dark": "System", light: "Light", dark: "Dark" };
const { style } = document.documentElement;
style.colorScheme = localStorage.getItem("scheme") ?? "light dark";
const chooser = select("Theme", SCHEMES, style.colorScheme, (scheme) => {
  style.colorScheme = scheme;
  localStorage.setItem("scheme", scheme);
});
document.querySelector("header").append(chooser);
