package schedule_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/zero/zero/internal/schedule"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRuns checks the runs that follow a time in UTC, written in layout.
func wantRuns(t *testing.T, text, after, layout, want string) {
	t.Helper()
	parsed, err := schedule.Parse(text)
	if err != nil {
		t.Errorf("%s: %v", text, err)
		return
	}
	due, err := time.Parse(time.DateTime, after)
	must(t, err)
	var runs []string
	for range strings.Fields(want) {
		due = parsed.Next(due)
		runs = append(runs, due.Format(layout))
	}
	if got := strings.Join(runs, " "); got != want {
		t.Errorf("%s after %s runs at %s, want %s", text, after, got, want)
	}
}

// Berlin's clocks change at 01:00 UTC on both days.
func TestRunsWhenTheClocksChange(t *testing.T) {
	const spring, autumn = "2027-03-27 23:45:00", "2027-10-30 23:45:00"
	for _, test := range []struct{ fields, after, want string }{
		{"30 2 * * *", spring, "28T01:00 29T00:30"},
		{"30 2 * * *", autumn, "31T00:30 01T01:30"},
		{"30 2 * * *", "2027-10-31 01:10:00", "01T01:30"},
		{"*/20 2 * * *", spring, "28T01:00 29T00:00"},
		{"30 * * * *", spring, "28T00:30 28T01:30 28T02:30"},
		{"30 * * * *", autumn, "31T00:30 31T01:30 31T02:30"},
		{"@hourly", autumn, "31T00:00 31T01:00 31T02:00"},
		{"30 */2 * * *", spring, "28T02:30"},
		{"30 */2 * * *", autumn, "31T00:30 31T01:30 31T03:30"},
		{"30 0-23 * * *", spring, "28T00:30 28T01:00 28T01:30"},
		{"30 0-23 * * *", autumn, "31T00:30 31T02:30"},
	} {
		wantRuns(t, "CRON_TZ=Europe/Berlin "+test.fields, test.after, "02T15:04", test.want)
	}
	wantRuns(t, "CRON_TZ=America/Havana @daily", "2027-03-13 12:00:00", "02T15:04", "14T05:00 15T04:00")
}

func TestWeekdays(t *testing.T) {
	for field, want := range map[string]string{
		"7": "Sun Sun", "07": "Sun Sun", "7-7": "Sun Sun", "SUN-SUN": "Sun Sun", "0-0": "Sun Sun", "3,7": "Wed Sun Wed",
		"SAT-SUN": "Sat Sun Sat", "6-0": "Sat Sun Sat", "5-7": "Fri Sat Sun Fri", "mon,Fri-7": "Mon Fri Sat Sun Mon",
		"0-7": "Mon Tue Wed Thu Fri Sat Sun", "MON-SUN": "Mon Tue Wed Thu Fri Sat Sun", "SUN-TUE": "Mon Tue Sun",
		"1-7/2": "Mon Wed Fri Sun Mon", "2-7/2": "Tue Thu Sat Tue", "*/2": "Tue Thu Sat Sun", "1/2": "Mon Wed Fri Mon",
	} {
		wantRuns(t, "TZ=UTC 0 0 * * "+field, "2027-01-03 12:00:00", "Mon", want)
	}
}

func TestEitherDayFieldMatchesUnlessOneStartsWithAStar(t *testing.T) {
	for fields, want := range map[string]string{
		"13 * FRI":     "Jan08 Jan13 Jan15",
		"13 * 0-7":     "Jan04 Jan05",
		"13 * ?":       "Jan13 Feb13",
		"1-31/2 * MON": "Jan04 Jan05 Jan07",
		"*/2 * MON":    "Jan11 Jan25 Feb01",
		"1-7 * */7":    "Feb07 Mar07",
		"1,* * MON":    "Jan04 Jan05",
	} {
		wantRuns(t, "TZ=UTC 0 0 "+fields, "2027-01-03 12:00:00", "Jan02", want)
	}
}

func TestRareDaysAreFound(t *testing.T) {
	wantRuns(t, "TZ=Europe/Berlin 0 12 29 2 */7", "2027-01-01 00:00:00", "2006", "2032 2060 2088 2128")
	wantRuns(t, "TZ=UTC 0 12 29 2 *", "2095-01-01 00:00:00", "2006", "2096 2104")
	wantRuns(t, "TZ=Europe/Berlin 0 12 * * *", "2040-12-30 00:00:00", "Jan02T15", "Dec30T11 Dec31T11 Jan01T11")
}

func TestSecondsAndIntervals(t *testing.T) {
	for text, want := range map[string]string{" TZ=UTC\t10,20  * * * * *": "00:10 00:20 01:10", "@every 90s": "01:30 03:00", "TZ=UTC @every 1m": "01:00 02:00"} {
		wantRuns(t, text, "2027-01-01 00:00:00.5", "04:05.9", want)
		if parsed, _ := schedule.Parse(text); parsed.IsInterval() != strings.Contains(text, "@every") {
			t.Errorf("%s: IsInterval is %v", text, parsed.IsInterval())
		}
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for want, texts := range map[string][]string{
		"empty":            {"", " "},
		"fields":           {"* * * *", "* * * * * * *"},
		"above maximum":    {"61 * * * *", "* * * * 8", "* * * * 5-8", "* * * * 5-7/0"},
		"beyond end":       {"* * * * FRI-MON"},
		"positive":         {"* * * * 5-6/0"},
		"never":            {"0 0 30 2 *", "TZ=Europe/Berlin 0 0 31 4 */2"},
		"only a time zone": {"TZ=UTC", "CRON_TZ=UTC "},
		"location":         {"TZ=Nowhere * * * * *"},
		"descriptor":       {"@sometimes", "@daily 7"},
		"whole seconds":    {"@every 0s", "@every -1h", "TZ=UTC @every 1500ms"},
		"comma list":       {", * * * * *", "0 0 1 * ,", "0 *-5 * * *"},
	} {
		for _, text := range texts {
			if _, err := schedule.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
	}
}
