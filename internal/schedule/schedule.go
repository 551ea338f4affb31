// Package schedule says when a cron job is due. robfig/cron parses the fields
// and searches the calendar; this package adds cron(8)'s rules for weekdays and
// for changes of the clock.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// longestSetback is more than any zone has put its clocks back at once.
	longestSetback = 48 * time.Hour
	// searchYears covers the longest wait, for 29 February on a given weekday.
	searchYears = 41
)

// A Schedule is made by [Parse], and is safe for concurrent use.
type Schedule struct {
	interval cron.ConstantDelaySchedule

	// fields matches readings of the zone's clock. These are held as times in
	// UTC, where none is skipped or repeated.
	fields     *cron.SpecSchedule
	zone       *time.Location
	fixedHours bool
}

// IsInterval reports whether the schedule is an @every, whose due times depend
// on when it is asked.
func (s Schedule) IsInterval() bool { return s.interval.Delay > 0 }

// Next returns the first due time later than after, or the zero time if there
// is none.
//
// With fixed hours, a time is due when the zone's clock first reaches or passes
// it. With an hour field that starts with *, it is due whenever the clock shows it.
func (s Schedule) Next(after time.Time) time.Time {
	if s.IsInterval() {
		return s.interval.Next(after)
	}
	earliest := after.UTC().Truncate(time.Second).Add(time.Second)
	limit := earliest.AddDate(searchYears, 0, 0)
	var reached time.Time // the clock has passed every reading before this one
	for start := earliest.Add(-longestSetback); start.Before(limit); {
		offset, end := s.offsetFrom(start)
		if end.After(earliest) {
			from := later(start, earliest).Add(offset)
			jumpIsAhead := !start.Before(earliest)
			if s.fixedHours && (jumpIsAhead || reached.After(from)) {
				from = reached
			}
			reading := s.fields.Next(from.Add(-time.Second))
			if due := reading.Add(-offset); !reading.IsZero() && due.Before(end) {
				return later(due, start).In(after.Location())
			}
		}
		start, reached = end, later(reached, end.Add(offset))
	}
	return time.Time{}
}

// offsetFrom returns the zone's offset from UTC at start, and a later time until which it holds.
func (s Schedule) offsetFrom(start time.Time) (offset time.Duration, end time.Time) {
	local := start.In(s.zone)
	_, seconds := local.Zone()
	_, end = local.ZoneBounds()
	switch nextYear := start.AddDate(1, 0, 0); {
	case end.IsZero() || end.After(nextYear): // robfig/cron searches only five years at a time
		end = nextYear
	case !end.After(start): // ZoneBounds ends a leap year a day early, where a rule gives the offset
		end = start.Add(24 * time.Hour)
	}
	return time.Duration(seconds) * time.Second, end.UTC()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
