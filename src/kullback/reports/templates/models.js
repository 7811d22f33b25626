const candidates = JSON.parse(document.getElementById("tokens").textContent);
const chooser = document.getElementById("candidate");
const tip = document.getElementById("tip");
const text = document.getElementById("text");
const DECADES = 2;

// From 0 to 1 over the two decades below the candidate's own large values.
function heat(kl, top) {
  return Math.min(1, Math.max(0, 1 + Math.log10(kl / top) / DECADES)) ** 2;
}

function swatch(kl, top) {
  const span = document.createElement("span");
  span.textContent = Number(kl.toPrecision(2));
  span.style.setProperty("--heat", heat(kl, top));
  return span;
}

function showCandidate() {
  const { top, rows } = candidates[chooser.selectedIndex];
  document.querySelectorAll(".details").forEach((section, index) => {
    section.hidden = index !== chooser.selectedIndex;
  });
  for (const span of text.querySelectorAll("[data-row]")) {
    const kl = Number(rows[span.dataset.row][0].replace("inf", "Infinity").replace(",", ""));
    span.style.setProperty("--heat", heat(kl, top));
  }
  const steps = [100, 30, 10, 3, 1].map((divisor) => swatch(top / divisor, top));
  document.getElementById("key").replaceChildren("KL in nats: ", ...steps);
}

function showTip(event) {
  const row = candidates[chooser.selectedIndex].rows[event.target.dataset.row];
  tip.hidden = !row;
  if (!row) return;
  tip.textContent = `KL ${row[0]}\nreference ${row[1]}\ncandidate ${row[2]}`;
  const below = event.clientY + 18;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below + tip.offsetHeight > innerHeight ? below - tip.offsetHeight - 30 : below}px`;
}

chooser.addEventListener("change", showCandidate);
text.addEventListener("pointerover", showTip);
text.addEventListener("mouseleave", () => (tip.hidden = true));
showCandidate();
