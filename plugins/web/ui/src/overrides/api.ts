import { ApiError, list, part } from "../api/client";
import type { FlowInput } from "../api/types";

/** Each is named `<node>.<setting>`. An engine without the plugin offers none. */
export async function settingsOf(flow: string, draft: boolean): Promise<FlowInput[]> {
  try {
    return await list<FlowInput>(`/flows/${part(flow)}/settings`, { draft });
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  }
}
