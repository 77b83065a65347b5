// The player as one file, which holds its run in base64.

import { mountPlayer } from "./player.js";

const data = Uint8Array.from(atob(document.getElementById("run").textContent), (character) => character.charCodeAt(0));
mountPlayer({ data, parentElement: document.getElementById("player") });
