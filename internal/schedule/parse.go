package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// starBit, in either day field of a cron.SpecSchedule, makes a day match both
// fields rather than either.
const starBit = 1 << 63

var (
	parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

	// The parser takes "," for a field that matches nothing, and "*-5" for "*".
	misreadField = regexp.MustCompile(`^,+$|[*?]-`)

	weekdays      = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	rangeToSunday = regexp.MustCompile(`^(?:0?([0-7]|` + strings.Join(weekdays, "|") + `)-)?0?(0|7|sun)(?:/([1-9]))?$`)
)

// Parse reads five fields, or six with seconds first, or a descriptor such as
// @daily or @every 90s. CRON_TZ=Europe/Berlin may come first; without it the
// zone is the local one. A schedule that never falls due is an error.
func Parse(text string) (Schedule, error) {
	words := strings.Fields(text)
	fields := words
	if len(words) > 0 && (strings.HasPrefix(words[0], "TZ=") || strings.HasPrefix(words[0], "CRON_TZ=")) {
		fields = words[1:]
		if len(fields) == 0 { // on which the parser panics
			return Schedule{}, errors.New("it has only a time zone")
		}
	}
	if i := slices.IndexFunc(fields, misreadField.MatchString); i >= 0 {
		return Schedule{}, fmt.Errorf("%q is not a value, a range or a comma list of them", fields[i])
	}
	last := len(fields) - 1
	hasFields := len(fields) >= 5
	if hasFields {
		fields[last] = rewriteSundays(fields[last])
	}
	parsed, err := parser.Parse(strings.Join(words, " "))
	if err != nil {
		return Schedule{}, err
	}

	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		asked, _ := time.ParseDuration(fields[last])
		if cron.Every(asked).Delay != asked { // the parser rounds silently
			return Schedule{}, errors.New("@every takes whole seconds, and at least one")
		}
		return Schedule{interval: cron.Every(asked)}, nil
	}
	s := Schedule{fields: spec, zone: spec.Location, fixedHours: fields[0] != "@hourly"}
	spec.Location = time.UTC
	if hasFields {
		hour, day, weekday := fields[last-3], fields[last-2], fields[last]
		s.fixedHours = !isWildcard(hour)
		spec.Dom &^= starBit
		spec.Dow &^= starBit
		if isWildcard(day) || isWildcard(weekday) {
			spec.Dom |= starBit
		}
	}
	if s.Next(time.Now()).IsZero() {
		return Schedule{}, errors.New("it never falls due")
	}
	return s, nil
}

// isWildcard looks only at the first character, as cron(8) does: */2 is a
// wildcard, and 0-23 is not.
func isWildcard(field string) bool { return field[0] == '*' || field[0] == '?' }

// rewriteSundays spells out the weekday 7, and each range that ends on Sunday,
// for a parser whose week ends on Saturday.
func rewriteSundays(field string) string {
	var items []string
	for item := range strings.SplitSeq(field, ",") {
		match := rangeToSunday.FindStringSubmatch(strings.ToLower(item))
		if match == nil {
			items = append(items, item)
			continue
		}
		first, last := weekdayNumber(match[1]), weekdayNumber(match[2])
		if match[1] == "" {
			first = last
		}
		if first == 0 && last == 0 { // the Sunday that starts the week
			items = append(items, item)
			continue
		}
		step, _ := strconv.Atoi(match[3])
		for day := first; day <= 7; day += max(step, 1) {
			items = append(items, strconv.Itoa(day%7))
		}
	}
	return strings.Join(items, ",")
}

func weekdayNumber(text string) int {
	if number, err := strconv.Atoi(text); err == nil {
		return number
	}
	return slices.Index(weekdays, text)
}
