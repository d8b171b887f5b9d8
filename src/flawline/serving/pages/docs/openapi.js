function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function createTable(rows) {
  const createRow = (cells) => createElement("tr", ...cells.map((cell) => createElement("td", cell)));
  return createElement("table", ...rows.map(createRow));
}

/** Return the type of a JSON schema as text, such as "Defect[]" or "string | null". */
function formatType(schema) {
  if (schema.$ref) return schema.$ref.split("/").pop();
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.map(formatType).join(" | ");
  return schema.items ? `${formatType(schema.items)}[]` : schema.type;
}

/** Return the elements that document one OpenAPI operation. */
function renderOperation(path, method, { description, parameters = [], requestBody, responses, security }) {
  return [
    createElement("h2", `${method.toUpperCase()} ${path}`),
    createElement("p", description, security ? " Needs the token." : ""),
    createTable([
      ...Object.keys(requestBody?.content ?? {}).map((mediaType) => ["body", mediaType]),
      ...parameters.map(({ name, description }) => [`?${name}`, description]),
      ...Object.entries(responses).map(([status, { description }]) => [status, description]),
    ]),
  ];
}

/** Return the elements that document one named schema. */
function renderSchema(name, { properties }) {
  const rows = Object.entries(properties).map(([key, schema]) => [key, formatType(schema)]);
  return [createElement("h2", name), createTable(rows)];
}

fetch("../openapi.json")
  .then((response) => response.json())
  .then(({ paths, components }) =>
    document.querySelector("main").append(
      createElement("pre", `curl --data-binary @part.png ${new URL("../inspect", location)}`),
      ...Object.entries(paths).flatMap(([path, operations]) =>
        Object.entries(operations).flatMap(([method, operation]) => renderOperation(path, method, operation)),
      ),
      ...Object.entries(components.schemas).flatMap(([name, schema]) => renderSchema(name, schema)),
    ),
  );
