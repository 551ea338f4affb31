package schedule_test

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/schedule"
)

// A model is a schedule as cron(8) keeps one: it looks at the clock once a minute.
type model struct {
	text          string
	wildcardHours bool
	matches       func(clock time.Time) bool
}

// A tick is a minute of real time, and what the zone's clock then shows, as a time in UTC.
type tick struct{ now, clock time.Time }

func (m model) runs(ticks []tick) (runs []time.Time) {
	latest := ticks[0].clock
	for _, tick := range ticks[1:] {
		due := m.wildcardHours && m.matches(tick.clock)
		for !m.wildcardHours && latest.Before(tick.clock) {
			latest = latest.Add(time.Minute)
			due = due || m.matches(latest)
		}
		if due {
			runs = append(runs, tick.now)
		}
	}
	return runs
}

// randomModel favours the hour and the day of near, a reading of the clock.
func randomModel(random *rand.Rand, near time.Time) model {
	type field struct {
		text    string
		matches func(int) bool
	}
	pick := func(fields ...field) field { return fields[random.IntN(len(fields))] }
	step := func(n int) field { return field{fmt.Sprint("*/", n), func(v int) bool { return v%n == 0 }} }
	span := func(low, high int) field {
		return field{fmt.Sprint(low, "-", high), func(v int) bool { return low <= v && v <= high }}
	}
	one := func(n int) field { return field{fmt.Sprint(n), func(v int) bool { return v == n }} }
	all := field{"*", func(int) bool { return true }}

	minute := pick(one(0), one(30), one(random.IntN(60)), step(20), span(58, 59))
	hour := pick(all, step(2), span(0, 23), span(0, 3), one(near.Hour()), one(near.Hour()), one((near.Hour()+23)%24))
	day := pick(all, all, all, one(near.Day()))
	weekday := pick(all, all, all, one(int(near.Weekday())), span(6, 7))
	return model{
		text:          strings.Join([]string{minute.text, hour.text, day.text, "*", weekday.text}, " "),
		wildcardHours: hour.text[0] == '*',
		matches: func(clock time.Time) bool {
			if !minute.matches(clock.Minute()) || !hour.matches(clock.Hour()) {
				return false
			}
			onDay := day.matches(clock.Day())
			onWeekday := weekday.matches(int(clock.Weekday())) || clock.Weekday() == time.Sunday && weekday.matches(7)
			if day.text == "*" || weekday.text == "*" {
				return onDay && onWeekday
			}
			return onDay || onWeekday
		},
	}
}

func offsetAt(now time.Time, zone *time.Location) time.Duration {
	_, seconds := now.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// compareYear returns the number of changes of offset that it compared around.
func compareYear(t *testing.T, random *rand.Rand, name string, year, schedules int) (changes int) {
	const day = 24 * time.Hour
	zone, err := time.LoadLocation(name)
	must(t, err)
	for date := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); date.Year() == year; date = date.Add(day) {
		before := offsetAt(date, zone)
		if before == offsetAt(date.Add(day), zone) {
			continue
		}
		changes++
		change := date
		for offsetAt(change, zone) == before {
			change = change.Add(time.Minute)
		}
		var ticks []tick
		margin := (offsetAt(change, zone) - before).Abs() + 3*time.Hour
		for now := change.Add(-margin); now.Sub(change) < margin; now = now.Add(time.Minute) {
			ticks = append(ticks, tick{now, now.Add(offsetAt(now, zone))})
		}
		for range schedules {
			compare(t, random, name, randomModel(random, change.Add(before)), ticks, change)
		}
	}
	return changes
}

func compare(t *testing.T, random *rand.Rand, zone string, m model, ticks []tick, change time.Time) {
	parsed, err := schedule.Parse("CRON_TZ=" + zone + " " + m.text)
	must(t, err)
	runs := m.runs(ticks)
	// An app asks after each run, and at whatever time it starts.
	starts := append([]time.Time{ticks[0].now, change.Add(-time.Nanosecond), change}, runs...)
	for range 4 {
		starts = append(starts, change.Add(time.Duration(random.Int64N(int64(4*time.Hour)))-2*time.Hour))
	}
	for _, after := range starts {
		got, next := parsed.Next(after), slices.IndexFunc(runs, after.Before)
		if next < 0 && !got.After(ticks[len(ticks)-1].now) || next >= 0 && !got.Equal(runs[next]) {
			t.Fatalf("%s in %s, after %s: got %s; the model runs at %s", m.text, zone, after, got, runs)
		}
	}
}

func TestNextAgreesWithAModelInEveryZone(t *testing.T) {
	t.Parallel()
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	must(t, err)
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	must(t, err)
	defer zones.Close()
	random, changes := rand.New(rand.NewPCG(1, 2)), 0
	for _, zone := range zones.File {
		changes += compareYear(t, random, zone.Name, 2027, 4)
	}
	if changes < 200 {
		t.Errorf("only %d changes in %d zones", changes, len(zones.File))
	}
}

func TestNextAgreesWithAModelAroundOddChanges(t *testing.T) {
	t.Parallel()
	for zone, year := range map[string]int{
		"Pacific/Apia":        2011, // lost 30 December
		"Pacific/Kwajalein":   1969, // went back 23 hours
		"Australia/Lord_Howe": 2027, // half an hour
		"Antarctica/Troll":    2027, // two hours
		"America/Sao_Paulo":   2018, // at midnight
		"America/St_Johns":    2006, // at 00:01, back into the day before
		"Asia/Kathmandu":      1985, // a quarter of an hour
	} {
		if compareYear(t, rand.New(rand.NewPCG(3, 4)), zone, year, 40) == 0 {
			t.Errorf("%s has no change in %d", zone, year)
		}
	}
}
