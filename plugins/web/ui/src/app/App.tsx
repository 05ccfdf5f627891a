import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { api, session } from "../api/client";
import { ComparePage } from "../compare/ComparePage";
import { DashboardPage } from "../dashboards/DashboardPage";
import { DashboardsPage } from "../dashboards/DashboardsPage";
import { FlowPage } from "../flows/FlowPage";
import { FlowsPage } from "../flows/FlowsPage";
import { Empty, Loading } from "../parts/states";
import { DiffPage } from "../provenance/DiffPage";
import { RunPage } from "../run/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { SettingsPage } from "../settings/SettingsPage";
import { NewRunPage } from "../submit/NewRunPage";
import { navigate, useAddress } from "./address";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";
import { useStore } from "./store";

export function App() {
  const who = useStore(session);
  const { pathname, hash } = useAddress();
  const [refusal, setRefusal] = useState("");
  const code = pathname === "/sign-in" ? hash.slice(1) : "";

  useEffect(() => {
    async function enter() {
      if (code) {
        await api.signIn(code).catch((error) => setRefusal(error.message));
        // The code must not stay in the history or travel with a copied address.
        navigate("/runs", { replace: true });
      } else if (!session.value) await api.resume().catch(() => session.set(null));
    }
    enter();
  }, [code]);

  if (code || who === undefined) return <Loading />;
  if (!who) return <SignIn refusal={refusal} />;
  return (
    <Shell who={who}>
      <Route key={pathname} path={pathname.replace(/\/$/, "")} />
    </Shell>
  );
}

function Route({ path }: { path: string }) {
  const [fault] = useErrorBoundary((error) => console.error(error));
  if (fault) return <Empty title="This page could not be drawn">Reload it. {String(fault)}</Empty>;
  if (["", "/runs", "/sign-in"].includes(path)) return <RunsPage />;
  if (path === "/runs/new") return <NewRunPage />;
  if (path === "/compare") return <ComparePage />;
  if (path === "/settings") return <SettingsPage />;
  if (path === "/diff") return <DiffPage />;
  if (path === "/flows") return <FlowsPage />;
  if (path === "/dashboards") return <DashboardsPage />;
  const [, section, name = ""] = path.match(/^\/(\w+)\/([^/]+)$/) ?? [];
  if (section === "runs") return <RunPage id={name} />;
  if (section === "flows") return <FlowPage name={name} />;
  if (section === "dashboards") return <DashboardPage name={name} />;
  return (
    <Empty title="There is no such page">
      <a href="/runs">Go to the runs</a>
    </Empty>
  );
}
