export function SearchCard(_: { group: string }) {
  return null;
}
