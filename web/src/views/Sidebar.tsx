import {
  Bell,
  History,
  Inbox,
  LayoutGrid,
  ListTodo,
  type LucideIcon,
  Moon,
  Plus,
  Search,
  Sun,
  Volume2,
  VolumeX,
} from "lucide-preact";
import { restore } from "../state/actions";
import { keysOf, toggleSound, toggleTheme } from "../state/commands";
import { go, openSheet, place, workspaces } from "../state/place";
import { isDark, isPhone, sound } from "../state/preferences";
import { hosts, lost, requests, viewOnly } from "../state/sessions";
import { tasksForYou } from "../state/tasks";
import { HostHeading } from "./HostHeading";
import { NoSessions } from "./NoSessions";
import { IconButton } from "./parts";
import { WorkspaceList } from "./WorkspaceList";

function Destination(props: { to: string; icon: LucideIcon; label: string; count?: number }) {
  return (
    <button type="button" aria-current={place.value.split("/")[0] === props.to} onClick={() => go(props.to)}>
      <props.icon size={16} />
      {props.label}
      {props.count ? <span class="count">{props.count}</span> : null}
    </button>
  );
}

function Groups({ host }: { host: string | null }) {
  return <>{workspaces.value.map((group) => group.host === host && <WorkspaceList key={group.key} group={group} />)}</>;
}

export function Sidebar() {
  const missing = lost.value.length;
  return (
    <aside class="sidebar">
      <header>
        <img src="/icon.svg" alt="" width={22} height={22} />
        <h1>byre</h1>
        {viewOnly.value ? (
          <span class="about">View only</span>
        ) : (
          <button type="button" class="button" title={keysOf("KeyN")} onClick={() => openSheet("new")}>
            <Plus size={15} /> New
          </button>
        )}
      </header>
      <nav aria-label="Places">
        <Destination to="inbox" icon={Inbox} label="Inbox" count={requests.value.length} />
        <Destination to="tasks" icon={ListTodo} label="Tasks" count={tasksForYou.value} />
        <Destination to="overview" icon={LayoutGrid} label="Overview" />
        <Destination to="history" icon={History} label="History" />
      </nav>
      {missing > 0 && (
        <div class="restore">
          {missing === 1 ? "1 session was lost" : `${missing} sessions were lost`}
          <button type="button" class="button" data-acts onClick={restore}>
            Restore
          </button>
        </div>
      )}
      <div class="workspaces">
        <Groups host={null} />
        {[...hosts.value]
          .sort((one, other) => one.name.localeCompare(other.name))
          .map((host) => (
            <section key={host.name} aria-label={host.name} class={host.state === "up" ? "" : "last-known"}>
              <HostHeading host={host} />
              <Groups host={host.name} />
            </section>
          ))}
        {isPhone.value && !workspaces.value.length && <NoSessions />}
      </div>
      <footer>
        <button type="button" class="jump" onClick={() => openSheet("palette")}>
          <Search size={14} /> Go to… <kbd>{keysOf("KeyK")}</kbd>
        </button>
        {!viewOnly.value && <IconButton icon={Bell} label="Notifications" onClick={() => openSheet("notifications")} />}
        <IconButton
          icon={sound.value === "on" ? Volume2 : VolumeX}
          label={`Turn sound ${sound.value === "on" ? "off" : "on"}`}
          onClick={toggleSound}
        />
        <IconButton
          icon={isDark.value ? Sun : Moon}
          label={`Use the ${isDark.value ? "light" : "dark"} theme`}
          onClick={toggleTheme}
        />
      </footer>
    </aside>
  );
}
