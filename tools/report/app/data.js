// The page's resources: embedded in the file, or asked of the server.

const embedded = JSON.parse(document.getElementById("resources").textContent);
const loaded = new Map();

function unpacked(base64) {
  return new Response(new Blob([Uint8Array.fromBase64(base64)]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// The address of a library that the page holds.
async function library(name) {
  const code = await unpacked(document.getElementById(name).textContent).blob();
  return URL.createObjectURL(new Blob([code], { type: "text/javascript;charset=utf-8" }));
}

async function ask(name, method = "GET") {
  const response = await fetch(name, { method });
  const content = await response.json();
  if (!response.ok) throw new Error(content);
  return content;
}

// Null for what the file had no room for.
function resource(name) {
  if (!loaded.has(name)) {
    loaded.set(name, embedded ? Promise.resolve(embedded[name] ? unpacked(embedded[name]).json() : null) : ask(name));
  }
  return loaded.get(name);
}

const episodeAddress = (cell, index, step) => address(`episode/${cell}/${index}`, { step });
