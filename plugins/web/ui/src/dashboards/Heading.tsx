import type { ComponentChildren } from "preact";
import { useTitle } from "../parts/layout";

interface HeadingProps {
  title: string;
  detail?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, detail, children }: HeadingProps) {
  useTitle(title);
  return (
    <div class="heading">
      <a class="crumb" href="/dashboards">
        Dashboards
      </a>
      <h1>{title}</h1>
      {detail}
      <div class="row end">{children}</div>
    </div>
  );
}
