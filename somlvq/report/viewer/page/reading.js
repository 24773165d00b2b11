// Blinded reading: a person calls each case, and saves the calls as CSV.

/** The reader's name and calls, kept in the browser so that a reading can be resumed. */
class Calls {
  #key = `somlvq reading ${cohort.reading}`;
  reader = "";
  made = {};
  unsaved = false;

  constructor() {
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      // Some hospital browsers forbid storage. The calls then last until the page closes.
    }
  }

  change(change) {
    Object.assign(this, { unsaved: true }, change);
    try {
      localStorage.setItem(this.#key, JSON.stringify(this));
    } catch {
      // As above; closing the page with unsaved calls asks first.
    }
  }

  get count() {
    return Object.keys(this.made).length;
  }

  save() {
    // The apostrophe stops a spreadsheet from running the text as a formula.
    const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    const rows = cohort.cases.map(({ subject }) => [this.reader.trim(), subject, this.made[subject] ?? ""]);
    const lines = [["reader", "case", "call"], ...rows].map((row) => `${row.map(cell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    const name = this.reader.replace(/[^A-Za-z0-9]+/g, "_").slice(0, 40);
    el("a", { href, download: `${["calls", cohort.reading, name].filter(Boolean).join("-")}.csv` }).click();
    this.change({ unsaved: false });
  }
}

function readingMode() {
  const calls = new Calls();
  const [list, progress] = [el(".cards"), el("span.count")];
  const reader = el("input", { name: "reader", placeholder: "Your name or initials", value: calls.reader });
  const tally = () => `${calls.count} of ${cohort.cases.length} called`;
  const nextUncalled = (from) => [...cohort.cases.slice(from), ...cohort.cases].find(({ subject }) => !(subject in calls.made));
  const goOn = (from) => (location.hash = nextUncalled(from) ? caseAddress(nextUncalled(from)) : "");
  const save = () => {
    calls.save();
    update();
  };
  const saveButton = () => button("Save calls as CSV", "Download the calls made so far", save);
  const read = button("Read the next case", "The first case without a call", () => goOn(0));
  read.classList.add("primary");

  function update() {
    const card = (record) => {
      const call = calls.made[record.subject];
      const state = el(call ? "span.name" : "span.hint", {}, call ?? "not called yet");
      return el(call ? "a.card.called" : "a.card", { href: caseAddress(record) }, el("b", {}, record.subject), state);
    };
    fill(list, cohort.cases.map(card));
    fill(progress, tally(), calls.count > 0 && (calls.unsaved ? el("span.remark", {}, " · not saved yet") : " · saved"));
    read.disabled = !nextUncalled(0);
  }

  function parts(record) {
    const call = (label) => {
      calls.change({ made: { ...calls.made, [record.subject]: label } });
      update();
      goOn(cohort.cases.indexOf(record));
    };
    const buttons = switcher("Make this call and go to the next case", cohort.classes, call);
    buttons.press(calls.made[record.subject]);
    const hint = `${tally()}. The keys 1, 2 and so on call too.`;
    return {
      heading: el("section.calls", {}, el("h3", {}, "Your call"), buttons, el("p.hint", {}, hint), saveButton()),
      // A key that is held down must not call the next cases unseen.
      keys: Object.fromEntries(cohort.classes.map((label, at) => [at + 1, ({ repeat }) => repeat || call(label)])),
    };
  }

  reader.oninput = () => {
    calls.change({ reader: reader.value });
    update();
  };
  const startAfresh = () => {
    if (calls.count && calls.unsaved && !confirm("These calls are not saved. Discard them?")) return;
    calls.change({ reader: (reader.value = ""), made: {} });
    update();
  };
  window.addEventListener("beforeunload", (event) => calls.count && calls.unsaved && event.preventDefault());
  update();
  const header = el("header", {}, el("h1", {}, cohort.title), progress, el("span.hint.last", {}, DISCLAIMER));
  const toolbar = el(".toolbar", {}, reader, read, saveButton(), button("New reader", "Clear the name and the calls", startAfresh));
  const advice = "Call each case, then save your calls and send the file to whoever gave you this folder. You can stop at any time and go on later in this browser.";
  const overview = el(".page.reading", {}, header, el("main", {}, toolbar, el("p.hint", {}, advice), list));
  return { overview, order: () => cohort.cases, parts };
}

start(readingMode());
