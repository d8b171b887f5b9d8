const CANVAS_WIDTH = 860; // pixels, the page's width in style.css

const getElement = (selector) => document.querySelector(selector);
let latestFile;

/** Post `file` and render its result, unless another file has been selected in the meantime. */
async function inspectFile(file) {
  if (!file) return;
  latestFile = file;
  renderResult({ verdict: "", defects: [], error: "Inspecting…" }, file, null);
  let result;
  try {
    const headers = { Authorization: `Bearer ${getElement("#token").value}` };
    const response = await fetch("inspect", { method: "POST", body: file, headers });
    if (response.status === 401) getElement("#token-row").hidden = false;
    result = await response.json();
  } catch (error) {
    result = { verdict: "error", defects: [], error: error.message };
  }
  const bitmap = await createImageBitmap(file).catch(() => null); // browsers cannot decode TIFF
  if (file === latestFile) renderResult(result, file, bitmap);
}

/** Render the verdict and the defect list, and the image too unless `bitmap` is null. */
function renderResult(result, file, bitmap) {
  getElement("#verdict").textContent = result.verdict;
  getElement("#verdict").className = result.verdict;
  const model = result.version ? `version ${result.version}` : `model ${result.model}`;
  getElement("#detail").textContent = `${file.name}: ${result.error ?? `inspected by ${model}`}`;
  getElement("#score").textContent = result.score === undefined ? "" : `Score ${result.score.toFixed(2)}`;
  getElement("#defects").replaceChildren(...result.defects.map(createDefectItem));
  const canvas = getElement("canvas");
  canvas.hidden = !bitmap;
  if (bitmap) drawDefects(canvas, bitmap, result.defects);
}

function createDefectItem({ label, score, length_mm, width_mm, area_mm2 }) {
  const item = document.createElement("li");
  item.textContent = `${label} ${score.toFixed(2)}`;
  if (length_mm !== undefined) {
    const [length, width, area] = [length_mm, width_mm, area_mm2].map((size) => Number(size.toPrecision(3)));
    item.textContent += ` (${length} × ${width} mm, ${area} mm²)`;
  }
  return item;
}

/** Draw `bitmap` at CANVAS_WIDTH, with the boxes and polygons of `defects`, in the bitmap's pixels. */
function drawDefects(canvas, bitmap, defects) {
  const scale = CANVAS_WIDTH / bitmap.width;
  canvas.width = CANVAS_WIDTH;
  canvas.height = bitmap.height * scale;
  const context = canvas.getContext("2d");
  context.lineWidth = 2;
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  for (const { box, polygon } of defects) {
    const [x0, y0, x1, y1] = box.map((coordinate) => coordinate * scale);
    context.strokeStyle = "#ff7a12";
    context.strokeRect(x0 - 2, y0 - 2, x1 - x0 + 4, y1 - y0 + 4);
    const corners = [box[0], box[1], box[2], box[1], box[2], box[3], box[0], box[3]];
    if (String(polygon) === String(corners)) continue; // the model traced no outline
    context.strokeStyle = "#00dcff";
    context.beginPath();
    for (const [x, y] of polygon) context.lineTo(x * scale, y * scale);
    context.closePath();
    context.stroke();
  }
}

getElement("#image").addEventListener("change", (event) => inspectFile(event.target.files[0]));
getElement("#token").addEventListener("change", () => inspectFile(latestFile));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  inspectFile(event.dataTransfer.files[0]);
});
