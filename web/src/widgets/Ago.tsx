import { useEffect, useState } from "preact/hooks";

const relative = new Intl.RelativeTimeFormat("en");
const units: [Intl.RelativeTimeFormatUnit, number][] = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

export function Ago({ time }: { time: string }) {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);

  const date = new Date(time);
  const age = now - date.getTime();
  const unit = units.find(([, length]) => age >= length);
  return (
    <time dateTime={time} title={date.toLocaleString()}>
      {unit ? relative.format(-Math.floor(age / unit[1]), unit[0]) : "just now"}
    </time>
  );
}
