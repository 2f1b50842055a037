//! `status` and `report`: the night on one screen, and on one page.

use serde_json::{Value, json};
use th_testkit::{Running, Signal, World, assert_has, pick};

const HOSTILE: &str =
    "</title></style></pre><img src=x onerror=alert(1)><script>document.title='owned'</script> \"'&amp;";

/// Two tasks verified at the second try, one not verified, one cancelled, and many that are stuck.
fn night() -> World {
    th_testkit::clear_of_midnight();
    let world = World::with_agent(
        r#"if has Stuck; then echo "TH: blocked $(printf 'no%.0s' $(seq 300))"; exit; fi
           has 'Not done yet' && echo 42 > answer
           cat $W/hostile; printf '\033[2J xoxb-1234567890-1234567890123-abcdefghijklmnopqrstuvwx\nTH: done\n'"#,
    );
    world.write("tigers/configs/.env", "SHOP=plumtree&walrus\n");
    world.write("hostile", &format!("{HOSTILE}\n"));
    let checked = |title: &str| json!({"title": title, "checks": ["cat $W/hostile; grep -qx 42 answer"]});
    let stuck = (0..12).map(|n| json!({"title": format!("Stuck {n} {}", "小虎".repeat(60))}));
    let tasks = [checked(HOSTILE), checked("Plain"), json!({"title": "Unchecked plumtree&walrus"})]
        .into_iter()
        .chain(stuck);
    world.write("tasks", &tasks.map(|task| format!("{task}\n")).collect::<String>());
    world.sh("th-journal new - < $W/tasks; th-journal new Dropped | th-journal cancel -").ok();
    world.drive().exits(1);
    let day =
        |days_ago: u32| world.sh(&format!("date -d '{days_ago} days ago' +%F")).ok().stdout.trim().to_owned();
    let costs = |chief: f64, scout: f64| {
        let hours = json!({"23": {"usd": scout}});
        json!({"usd": chief + scout, "personas": {"chief": {"usd": chief}, "scout": {"usd": scout}}, "hours": hours})
    };
    for (days_ago, costs) in
        [(0, costs(1.0, 0.5)), (1, costs(0.0, 2.0)), (3, costs(4.0, 0.0)), (20, costs(99.0, 0.0))]
    {
        world.sql(&format!("INSERT INTO facts VALUES ('day', '{}', '{costs}')", day(days_ago)));
    }
    world
}

#[test]
fn the_night_fits_one_screen_and_one_page() {
    let world = night();
    let recent = &world.sh("th-journal status").ok().one("status")["recent"];
    assert_eq!(
        pick(recent, "verified unverified cancelled spent"),
        json!([2, 1, 1, {"usd": 3.5, "unpriced_tokens": 0}])
    );
    let screen = world.on_terminal("stty rows 24 cols 80; NO_COLOR=1 th-journal status", "");
    assert_has!(
        screen,
        "24 h   2 verified, 1 done but not verified, 1 cancelled, $3.50 spent\r\nToday  $1.50 of $100"
    );
    assert_has!(screen, "Needs you  6 of 12; th-journal retry ID");
    assert_has!(screen, "done, verified      -  Plain");
    let width = |line: &str| line.chars().map(|c| if "小虎".contains(c) { 2 } else { 1 }).sum::<usize>();
    assert!(screen.lines().count() < 24 && screen.lines().all(|line| width(line) < 80), "{screen}");

    assert_eq!(
        world.sh("th-journal report").ok().one("report")["file"],
        json!(world.path("tigers/th-report.html"))
    );
    let page = world.read("tigers/th-report.html");
    for part in [">66%<", ">$7.50<", "&lt;script&gt;", "check-failed"] {
        assert_has!(page, part);
    }
    for part in ["<script", "<img", "walrus", "abcdefghijklmnopqrstuvwx", "\x1b", "http:", "https:"] {
        assert!(!page.contains(part), "{part}");
    }
    assert_has!(world.sh("th-journal report - --days 30 --tasks 2").ok().stdout, "2 of 16.");
    world.sh("th-journal report --days 0").fails(2, "1 to 366 days");
}

#[test]
fn a_watched_status_follows_the_journal() {
    let world = World::with_agent("");
    let mut status = world.start("exec th-journal status --watch");
    assert_eq!(status.next("status")["counts"]["pending"], 0);
    let id = world.new_task("x");
    assert_eq!(status.next("status")["counts"]["pending"], 1);
    world.sh(&format!("th-journal cancel {id}")).ok();
    assert_eq!(status.next("status")["recent"]["tasks"][0]["id"], id);
    status.end(Signal::SIGTERM);
}

struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    fn open(world: &World, width: u32) -> Browser {
        let mut driver = world.start("exec chromedriver --port=0");
        let started = std::iter::from_fn(|| driver.next_line())
            .find(|line| line.contains("started successfully"))
            .unwrap();
        let url =
            format!("http://127.0.0.1:{}/session", started.trim_end_matches('.').rsplit(' ').next().unwrap());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        args.extend((world.sh("id -u").stdout == "0\n").then_some("--no-sandbox"));
        let options = json!({"args": args, "mobileEmulation": {"deviceMetrics": {"width": width, "height": 900, "mobile": width < 600}}});
        let session = post(&url, json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}));
        let browser =
            Browser { session: format!("{url}/{}", session["sessionId"].as_str().unwrap()), _driver: driver };
        post(
            &format!("{}/url", browser.session),
            json!({"url": format!("file://{}", world.path("report.html").display())}),
        );
        browser
    }

    fn value(&self, expression: &str) -> Value {
        let script = format!("const all = css => [...document.querySelectorAll(css)]; return {expression}");
        post(&format!("{}/execute/sync", self.session), json!({"script": script, "args": []}))
    }
}

fn post(url: &str, body: Value) -> Value {
    let direct: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let text = direct.post(url).send(body.to_string()).unwrap().body_mut().read_to_string().unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["value"].take()
}

#[test]
#[ignore = "needs Chromium and its driver"]
fn the_report_is_text_and_fits_a_desk_and_a_phone() {
    let world = night();
    world.sh("th-journal report $W/report.html").ok();
    for (width, chart_columns) in [(1280, 2), (360, 1)] {
        let browser = Browser::open(&world, width);
        assert_eq!(browser.value("all('.trail pre').filter(pre => pre.checkVisibility()).length"), 0);
        browser.value("all('summary').forEach(summary => summary.click())");
        assert_eq!(
            browser.value("[innerWidth, document.documentElement.scrollWidth <= innerWidth]"),
            json!([width, true])
        );
        assert_eq!(
            browser.value("new Set(all('.charts > section').map(chart => chart.offsetLeft)).size"),
            chart_columns
        );
        assert_eq!(
            browser.value(
                "[document.title, all('script, img').length, performance.getEntriesByType('resource').length]"
            ),
            json!(["tigers: th report", 0, 0])
        );
        assert!(
            browser
                .value("all('.title').map(title => title.innerText)")
                .as_array()
                .unwrap()
                .contains(&json!(HOSTILE))
        );
        // The dearest day fills the chart, and today's two personas stack to three eighths of it.
        let heights = "all('.charts > section:last-child .day').slice(-4).map(day => Math.round(8 * [...day.children].reduce((sum, bar) => sum + bar.offsetHeight, 0) / day.offsetHeight))";
        assert_eq!(browser.value(heights), json!([8, 0, 4, 3]));
        let trail = browser.value("all('.trail').find(trail => trail.innerText.includes('Plain')).innerText");
        let order =
            ["request", "reply", "check-failed", "reply, commit", "pass", "done, verified\n", "commit "];
        let rest =
            order.iter().try_fold(trail.as_str().unwrap(), |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some_and(|rest| rest.contains(" on th/")), "{trail}");
    }
}
