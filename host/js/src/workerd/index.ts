import { restCatalogOn } from "../catalog/catalog.js";
import { surveyOn } from "../survey.js";
import { tablesOn } from "../table.js";
import { platform } from "./platform.js";

export * from "../api.js";
export const { createTable, openTable } = tablesOn(platform);
export const restCatalog = restCatalogOn(platform);
export const survey = surveyOn(platform);
