// The player as a component of the app.

import { mountPlayer } from "./player.js";

export default mountPlayer;
