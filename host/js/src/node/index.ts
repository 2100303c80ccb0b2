import { surveyOn } from "../survey.js";
import { tablesOn } from "../table.js";
import { platform } from "./platform.js";

export * from "../api.js";
export { local } from "./local.js";
export const { createTable, openTable } = tablesOn(platform);
export const survey = surveyOn(platform);
