// Writes the Python and the command that reproduce a take.

import { byId, check, choice, reporting, say } from "./dom.js";

const PYTHON_NAMES = { reference: "reference_audio", intensity: "emotion_intensity", style: "emotion_style" };

// A JSON string or number is also a Python literal.
const literal = JSON.stringify;

/** For a POSIX shell, in which nothing is special between single quotes. */
const quoted = (value) => (/^[\w./-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`);

function settingsOf({ voice, direction, timings }) {
  const speaker = voice.file ? { reference: voice.file.name } : { voice: voice.savedAs ?? voice.id };
  return Object.entries({ ...speaker, ...direction, seed: timings.seed });
}

function inLines(parts, perLine, separator) {
  const starts = [...parts.keys()].filter((index) => index % perLine === 0);
  return starts.map((start) => parts.slice(start, start + perLine).join(separator));
}

const RECIPES = {
  Python(take) {
    const settings = settingsOf(take).map(([name, value]) => `${PYTHON_NAMES[name] ?? name}=${literal(value)}`);
    return [
      "from emosphere import Synthesizer",
      "",
      `tts = Synthesizer.from_pretrained(${take.checkpoint ? literal(take.checkpoint) : ""})`,
      `text = ${literal(take.text)}`,
      "tts.say(",
      ...inLines(["text", ...settings], 4, ", ").map((line) => `    ${line},`),
      `).save(${literal(`${take.stem}.wav`)})`,
    ].join("\n");
  },
  Shell(take) {
    const settings = [...settingsOf(take), ...(take.checkpoint ? [["model", take.checkpoint]] : [])];
    // With "=" and "--", a value or a text that starts with a hyphen is not taken for an option.
    const options = settings.map(([name, value]) => `--${name}=${quoted(String(value))}`);
    return [`emosphere say -o ${take.stem}.wav`, ...inLines(options, 2, " "), `-- ${quoted(take.text)}`].join(" \\\n  ");
  },
};

let language = "Python";
let shown = null;

export function showRecipe(take) {
  shown = take;
  byId("code").textContent = take ? RECIPES[language](take) : "";
}

function chooseLanguage(name) {
  language = name;
  showRecipe(shown);
}

byId("languages").append(...Object.keys(RECIPES).map((name) => choice("language", name, name, chooseLanguage)));
check("language", language);
byId("copy").onclick = reporting(async () => {
  getSelection().selectAllChildren(byId("code"));
  // Without HTTPS or localhost a page has no clipboard.
  await navigator.clipboard?.writeText(byId("code").textContent);
  say(navigator.clipboard ? "Copied." : "Selected: copy it with the keyboard.");
});
