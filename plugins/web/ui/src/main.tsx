import { render } from "preact";
import { App } from "./app/App";
import { followLinks } from "./app/address";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/tables.css";
import "./styles/charts.css";
import "./styles/run.css";

followLinks();
render(<App />, document.getElementById("app") as HTMLElement);
