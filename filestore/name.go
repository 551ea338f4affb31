package filestore

import (
	"io/fs"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameBytes    = 1024 // S3's limit
	maxSegmentBytes = 255  // that of file systems, and so of MinIO
	maxSegments     = 16   // a put to S3 makes a request for each
)

// A nameError is the rule that a name breaks.
type nameError string

func (e nameError) Error() string { return ErrInvalidName.Error() + ": " + string(e) }

func (nameError) Is(target error) bool { return target == ErrInvalidName || target == fs.ErrInvalid }

// checkName accepts only names that every backend stores as they are.
func checkName(name string) error {
	if err := checkPrefix(name); err != nil {
		return err
	}
	return checkSegment(name[strings.LastIndexByte(name, '/')+1:])
}

// checkPrefix is checkName for a name whose last segment may be unfinished.
func checkPrefix(prefix string) error {
	switch {
	case len(prefix) > maxNameBytes:
		return nameError("it is longer than 1024 bytes")
	case strings.Count(prefix, "/") >= maxSegments:
		return nameError("it has more than 16 segments")
	case !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, isForbidden):
		return nameError("it must be UTF-8 text with no control character or backslash")
	}
	for {
		segment, rest, finished := strings.Cut(prefix, "/")
		if !finished {
			return checkSegmentStart(segment)
		}
		if err := checkSegment(segment); err != nil {
			return err
		}
		prefix = rest
	}
}

func isForbidden(r rune) bool {
	return r == '\\' || unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF // S3's XML cannot hold the last two
}

func checkSegment(segment string) error {
	switch {
	case segment == "":
		return nameError("a segment is empty")
	case strings.TrimRightFunc(segment, isDotOrSpace) != segment: // Windows drops them
		return nameError("a segment ends with a dot or a space")
	case segment == "xl.meta" || strings.HasSuffix(segment, "__XLDIR__"):
		return nameError("a segment is reserved by MinIO")
	}
	return checkSegmentStart(segment)
}

func checkSegmentStart(start string) error {
	switch {
	case len(start) > maxSegmentBytes:
		return nameError("a segment is longer than 255 bytes")
	case strings.TrimLeftFunc(start, isDotOrSpace) != start:
		return nameError("a segment starts with a dot or a space")
	}
	return nil
}

func isDotOrSpace(r rune) bool { return r == '.' || unicode.IsSpace(r) }
