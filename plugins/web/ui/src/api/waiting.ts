import { Store } from "../app/store";

/** How many answers the user is waiting for. Refreshes of what is on screen do not count. */
export const waiting = new Store(0);

export function waitFor<T>(answer: Promise<T>): Promise<T> {
  waiting.set(waiting.value + 1);
  return answer.finally(() => waiting.set(waiting.value - 1));
}
