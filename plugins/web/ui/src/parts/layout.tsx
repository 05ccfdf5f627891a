import { Check, Copy } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { ago } from "../app/format";

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Fluksio`;
  }, [title]);
}

interface HeadingProps {
  title: string;
  /** The section that the page is reached from. */
  under?: "Runs" | "Dashboards";
  detail?: ComponentChildren;
  children?: ComponentChildren;
}

export function PageHeading({ title, under, detail, children }: HeadingProps) {
  useTitle(title);
  return (
    <div class="heading">
      {under && (
        <a class="crumb" href={`/${under.toLowerCase()}`}>
          {under}
        </a>
      )}
      <h1>{title}</h1>
      {detail}
      <div class="row end">{children}</div>
    </div>
  );
}

interface CardProps {
  title: string;
  hint?: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, hint, tools, children }: CardProps) {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {hint && <span class="muted">{hint}</span>}
        {tools && <div class="row end">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Time({ moment }: { moment: string }) {
  return (
    <time dateTime={moment} title={new Date(moment).toLocaleString()}>
      {ago(moment)}
    </time>
  );
}

export function CopyButton({ label, text }: { label: string; text: string }) {
  const [copied, setCopied] = useState("");
  // Browsers offer the clipboard only on HTTPS and on localhost.
  if (!navigator.clipboard) return null;
  return (
    <button
      type="button"
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}
    >
      {copied === text ? <Check /> : <Copy />} {label}
    </button>
  );
}
