import { LogOut, Moon, Sun } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api } from "../api/client";
import { useChange } from "../api/hooks";
import { connected, listen } from "../api/live";
import type { Session } from "../api/types";
import { Notice } from "../parts/states";
import { useAddress } from "./address";
import { useStore } from "./store";
import { Working } from "./Working";

const SECTIONS = [
  { title: "Runs", path: "/runs", covers: /^\/($|runs|compare|diff)/ },
  { title: "Flows", path: "/flows", covers: /^\/flows/ },
  { title: "Dashboards", path: "/dashboards", covers: /^\/dashboards/ },
  { title: "Settings", path: "/settings", covers: /^\/settings/ },
];
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

export function Brand() {
  return (
    <span class="brand">
      <img src={document.querySelector<HTMLLinkElement>("link[rel=icon]")?.href} alt="" />
      <span>Fluksio</span>
    </span>
  );
}

function ThemeSwitch() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [theme, setTheme] = useState(root.dataset.theme || system);
  const other = theme === "dark" ? "light" : "dark";
  function flip() {
    // Choosing what the system shows goes back to following the system.
    root.dataset.theme = other === system ? "" : other;
    localStorage.setItem("theme", root.dataset.theme);
    setTheme(other);
  }
  return (
    <button type="button" class="icon" title={`Switch to the ${other} theme`} onClick={flip}>
      {theme === "dark" ? <Sun /> : <Moon />}
    </button>
  );
}

export function Shell({ who, children }: { who: Session; children: ComponentChildren }) {
  const { pathname } = useAddress();
  const online = useStore(connected);
  const leaving = useChange();
  useEffect(listen, []);
  return (
    <>
      <header class="topbar">
        <a class="skip" href="#content">
          Skip to the content
        </a>
        <a href="/runs" aria-label="Fluksio">
          <Brand />
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ title, path, covers }) => (
            <a key={path} href={path} aria-current={covers.test(pathname) ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span class={`pulse ${online ? "ok" : "abandoned"}`}>{online ? "Live" : "Offline"}</span>
        <span class="who">
          {who.name} {who.name !== who.role && <span class="tag">{who.role}</span>}
        </span>
        <ThemeSwitch />
        <button
          type="button"
          class="icon"
          title="Sign out"
          onClick={() => leaving.attempt(api.signOut)}
        >
          <LogOut />
        </button>
      </header>
      <Working />
      <main id="content">
        {!online && (
          <Notice tone="warning">
            Disconnected from the engine. This page catches up by itself once `fluksio serve` is
            reachable again.
          </Notice>
        )}
        <Notice>{leaving.error}</Notice>
        {children}
      </main>
    </>
  );
}
