import { declared, ifAbsent, part } from "../api/client";
import type { FlowInput } from "../api/types";

/** Each is named `<node>.<setting>`. An engine without the plugin offers none. */
export function settingsOf(flow: string, draft: boolean): Promise<FlowInput[]> {
  return declared(`/flows/${part(flow)}/settings`, draft).catch(ifAbsent([]));
}
