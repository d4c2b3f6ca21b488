// Choosing, uploading and recording a voice.

import { createVoice } from "./api.js";
import { byId, capitalised, check, choice, reporting, say } from "./dom.js";
import { decode, toWav } from "./sound.js";

const LONGEST_RECORDING_SECONDS = 20;
const SERVER_READS = /\.(wav|flac|mp3|ogg|opus)$/i;

let chosen = null;
let recorder = null;
let recordings = 0;

/** `{id, name}`, and for an upload also the `file` that it was made from. Null if the model has no presets. */
export const readVoice = () => chosen;

function offer(voice, isChosen) {
  const label = choice("voice", voice.id, voice.name, () => (chosen = voice));
  label.title = voice.name;
  byId("voices").append(label);
  if (isChosen) {
    chosen = voice;
    check("voice", voice.id);
  }
}

async function upload(given) {
  say("Listening to the recording…");
  const stem = given.name.replace(/\.\w+$/, "").replace(/\p{Cc}/gu, " ");
  const isReadable = SERVER_READS.test(given.name) && !/\p{Cc}/u.test(given.name);
  const file = isReadable ? given : toWav(await decode(given), `${stem}.wav`);
  offer({ id: (await createVoice(file)).id, name: stem, file }, true);
  say(`Added the voice “${stem}”.`);
}

function showRecording(isOn) {
  byId("record").textContent = isOn ? "Stop recording" : "Record yours";
  byId("record").classList.toggle("recording", isOn);
}

async function record() {
  if (!navigator.mediaDevices) throw new Error("Browsers record only on localhost or over HTTPS. Upload a file instead.");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error("There is no microphone, or this page may not use it.");
  });
  const sound = await new Promise((resolve) => {
    recorder = new MediaRecorder(microphone);
    const limit = setTimeout(() => recorder.stop(), 1000 * LONGEST_RECORDING_SECONDS);
    recorder.ondataavailable = ({ data }) => {
      clearTimeout(limit);
      resolve(data);
    };
    recorder.start();
    byId("audio").pause();
    showRecording(true);
    say("Recording. Say a sentence or two in your everyday voice.");
  });
  for (const track of microphone.getTracks()) track.stop();
  showRecording(false);
  await upload(new File([sound], `recording-${++recordings}`));
}

export function buildVoices(presets) {
  presets.forEach(({ id, name, is_default, file_name }, index) =>
    offer({ id, name: capitalised(name), savedAs: file_name }, is_default || !index),
  );
  byId("upload").onclick = () => byId("file").click();
  byId("file").onchange = reporting(async ({ target }) => {
    const [file] = target.files;
    target.value = "";
    if (file) await upload(file);
  });
  let isBusy = false;
  byId("record").onclick = reporting(async () => {
    if (isBusy) return recorder?.stop();
    isBusy = true;
    await record().finally(() => (isBusy = false));
  });
}
