export function DashboardPage(_: { name: string }) {
  return null;
}
