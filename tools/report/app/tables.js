// DataTables, whose search, order and page are part of the address.

const { jQuery } = await import(await library("tables"));
const DataTable = jQuery.fn.dataTable;
const PAGE = 15;
let tables = [];

// A column is [heading, a row's value, and optionally how that is shown: as text or an element].
function table(parent, id, columns, rows) {
  const { query } = here();
  const isLong = rows.length > PAGE;
  const [sorted, way] = (query[`${id}.sort`] ?? "").split(".");
  const render = (value, show) => (row, purpose) => {
    const plain = value(row) ?? "";
    if (purpose !== "display") return typeof plain === "string" ? escaped(plain) : plain;
    const shown = show && plain !== "" ? show(plain, row) : plain;
    return shown instanceof Node ? shown.outerHTML : escaped(shown);
  };
  const widget = new DataTable(add(parent, "table", { id, class: "compact hover row-border" }), {
    data: rows,
    columns: columns.map(([title, value, show]) => ({ title: escaped(title), data: render(value, show) })),
    order: columns[sorted] ? [[Number(sorted), way === "desc" ? "desc" : "asc"]] : [],
    search: { search: query[`${id}.find`] ?? "" },
    displayStart: PAGE * (Number(query[`${id}.page`]) || 0),
    pageLength: PAGE,
    paging: isLong,
    autoWidth: false,
    language: { emptyTable: "None" },
    layout: { topStart: isLong ? "search" : null, topEnd: null, bottomStart: isLong ? "info" : null, bottomEnd: isLong ? "paging" : null },
  });
  widget.on("draw", () => {
    if (widget.page.len() !== PAGE && isLong) return;
    remember({
      [`${id}.sort`]: widget.order()[0]?.join("."),
      [`${id}.find`]: widget.search(),
      [`${id}.page`]: widget.page() || null,
    });
  });
  tables.push(widget);
}

// One of the plain tables that the terminal prints too.
function textTable(parent, id, [title, headings, rows]) {
  add(parent, "h3", {}, title);
  table(parent, id, headings.map((heading, column) => [heading, (row) => row[column]]), rows);
}

function sections(parent, id, list) {
  list.forEach(({ title, tables: own, notes }, section) => {
    add(parent, "h2", {}, title);
    own.forEach((one, number) => textTable(parent, `${id}${section}-${number}`, one));
    for (const text of notes) note(parent, text);
  });
}

function closeTables() {
  for (const widget of tables) widget.off("draw").destroy();
  tables = [];
}

addEventListener("beforeprint", () => tables.forEach((widget) => widget.page.len(-1).draw(false)));
addEventListener("afterprint", () => tables.forEach((widget) => widget.page.len(PAGE).draw(false)));
