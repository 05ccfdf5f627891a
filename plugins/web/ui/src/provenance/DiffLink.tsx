export function DiffLink(_: { ids: string[] }) {
  return null;
}
