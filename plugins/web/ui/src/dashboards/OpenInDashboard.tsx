export function OpenInDashboard(_: { runs: { id: string; flow: string }[] }) {
  return null;
}
