import { filters, NO_FILTERS } from "../state/history-filters.js";

export function HistoryLink({ source = "", children }: { source?: string; children: string }) {
  const filterBySource = () => {
    filters.value = { ...NO_FILTERS, source };
  };
  return (
    // biome-ignore lint/a11y/useValidAnchor: the link navigates; onClick only sets the filter
    <a href="#/history" onClick={filterBySource}>
      {children}
    </a>
  );
}
