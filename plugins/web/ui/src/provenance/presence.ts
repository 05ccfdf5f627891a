import { Store } from "../app/store";

/** Whether the engine has the plugin, as the run page's card has found out. */
export const present = new Store(false);
