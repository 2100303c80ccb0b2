import { expose } from "comlink";
import * as lakelet from "lakelet";

import { driverOf } from "../actions.js";

const perform = driverOf(lakelet, { opfs: lakelet.opfs });
expose(async (request) => JSON.stringify(await perform(JSON.parse(request))));
