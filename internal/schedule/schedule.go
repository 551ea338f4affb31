// Package schedule parses cron schedules.
package schedule

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

type Schedule struct{ cron.Schedule }

func (s Schedule) IsInterval() bool       { _, ok := s.Schedule.(cron.ConstantDelaySchedule); return ok }
func Parse(text string) (Schedule, error) { s, err := parseSchedule(text); return Schedule{s}, err }
func parseSchedule(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) == 1 && strings.Contains(text, "TZ=") { // on which the parser panics
		return nil, errors.New("it has only a time zone")
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse(strings.Join(fields, " "))
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok { // which the parser rounds without a word
		if asked, _ := time.ParseDuration(fields[len(fields)-1]); asked != every.Delay {
			return nil, errors.New("@every takes whole seconds, and at least one")
		}
	}
	if err == nil && schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("it never falls due")
	}
	return schedule, err
}
