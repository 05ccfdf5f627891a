export function FlowPage(_: { name: string }) {
  return null;
}
