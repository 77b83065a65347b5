// The lab as a page of the app, where a training can be saved as a run.

import { tab } from "../shared/channel.js";
import { ownPage } from "../shared/component.js";
import { Lab } from "./lab.js";

export default ownPage(({ photos, maySave }, address) => {
  return new Lab(photos, address, { save: maySave ? (lab) => tab.ask({ lab }) : null });
});
