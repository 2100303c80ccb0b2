import { concat } from "./bytes.js";
import type { SurveyOptions } from "./contract/options.js";
import type { Survey } from "./contract/reports.js";
import { reportOf } from "./json.js";
import { type JsonLines, slicesOfLines } from "./rows.js";
import type { Platform } from "./sandbox/protocol.js";
import { Session } from "./sandbox/session.js";
import { settingsOf } from "./settings.js";
import { memory } from "./stores/memory.js";

/** Gives the function that says which tables some change events are about, and which columns would hold them. */
export function surveyOn(platform: Platform) {
  return async (events: JsonLines, options: SurveyOptions): Promise<Survey> => {
    const slices = [];
    for await (const slice of slicesOfLines(events)) slices.push(slice);
    const args = [concat(slices), settingsOf(options)];
    const session = new Session(platform, memory(), {});
    try {
      return await reportOf(session.use((generation) => generation.call("tables", "survey", args)) as Promise<string>);
    } finally {
      await session.close();
    }
  };
}
