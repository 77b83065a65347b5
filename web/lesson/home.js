// The front door's picture.

import { keeping } from "../shared/component.js";
import { Heaps } from "./heaps.js";

export default keeping(({ heaps }) => new Heaps(heaps));
