// The lesson as a page of the app.

import { ownPage } from "../shared/component.js";
import { Lesson } from "./lesson.js";

export default ownPage(({ lesson }, address) => new Lesson(lesson, address, true));
