package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
)

// godotenv parses one value at a time: its quotes and escapes. It is
// kept from what it gets wrong. It ends a value at the last " #" rather than
// the first, misses a closing quote after a backslash, expands a name that is
// unknown or in lower case to the wrong text, and quotes the file in its errors.

const (
	// hiddenDollar stands for a $ that godotenv must not expand. No file holds one.
	hiddenDollar = "\x00"
	blank        = `[\t\v\f\x85\p{Zs}]`
	advice       = "; to keep the text as it is, put the value in single quotes"
)

var (
	ignoredLine = regexp.MustCompile(`^` + blank + `*(?:#.*)?(?:\n|$)`)
	// The groups are the key, the quoted value if any, and the rest of the line.
	assignment  = regexp.MustCompile(`^` + blank + `*(?:export` + blank + `+)?([A-Za-z_][\w.]*)` + blank + `*=(?:` + blank + `*("(?s:[^"\\]|\\.)*"|'[^']*'))?(.*)`)
	comment     = regexp.MustCompile(blank + `#.*`)
	wrongQuote  = regexp.MustCompile("^[“”„‘’`]")
	goodEscapes = regexp.MustCompile(`^(?:[^\\]|\\[nr"\\$])*$`)
	reference   = regexp.MustCompile(hiddenDollar + `(?:\{\w+\}|\w+|[{(])?`)

	hideBareDollars   = strings.NewReplacer(`\$`, `\$`, `$`, hiddenDollar)
	hideQuotedDollars = strings.NewReplacer(`\\`, `\\`, `\$`, `\$`, `$`, hiddenDollar)

	// It leaves out the name, which may be the tail of a password.
	errUnsetName = errors.New("has a $ before a name that is not set" + advice)
)

// parse reads a .env file, whose references look in above, in its earlier
// lines, and in below. With errUnsetName it still returns the other values.
func parse(source io.Reader, above, below layer) (values layer, unset error) {
	text, err := readText(source)
	if err != nil {
		return nil, err
	}
	values = layer{}
	references := expander{layers: []layer{above, values, below}}
	for line := 1; text != ""; {
		statement := ignoredLine.FindString(text)
		if statement == "" {
			match := assignment.FindStringSubmatch(text)
			if match == nil {
				return nil, fmt.Errorf("line %d: expected KEY=value, with a key of letters, digits, dots and underscores", line)
			}
			key := match[1]
			value, err := parseValue(match[2], match[3])
			if err == nil {
				values[key], err = references.expand(value)
			}
			if err != nil {
				err = fmt.Errorf("line %d: %s %w", line, key, err)
				if !errors.Is(err, errUnsetName) {
					return nil, err
				}
			}
			statement, unset = match[0], cmp.Or(unset, err)
		}
		text, line = text[len(statement):], line+strings.Count(statement, "\n")
	}
	return values, unset
}

// parseValue returns a value with hiddenDollar for the $ of each reference.
func parseValue(quoted, rest string) (string, error) {
	value := cmp.Or(quoted, strings.TrimSpace(comment.ReplaceAllString(rest, "")))
	doubleQuoted := strings.HasPrefix(value, `"`)
	switch {
	case quoted == "" && strings.IndexAny(value, `"'`) == 0:
		return "", errors.New("has no closing quote")
	case quoted != "" && !ignoredLine.MatchString(rest):
		return "", errors.New("has text after its closing quote, or lacks that quote")
	case wrongQuote.MatchString(value):
		return "", errors.New(`starts with a curly quote or a backtick; put the value in plain ' or " quotes`)
	case !utf8.ValidString(value):
		return "", errNotUTF8
	case doubleQuoted && !goodEscapes.MatchString(value):
		return "", errors.New(`has an escape other than \n, \r, \", \\ or \$` + advice)
	case doubleQuoted:
		value = hideQuotedDollars.Replace(value)
	case quoted == "":
		value = hideBareDollars.Replace(value)
	}
	end := len(value) - min(len(quoted), 1)
	parsed, err := godotenv.Unmarshal("K=" + value[:end] + "." + value[end:]) // the dot keeps the end from being misread
	value, whole := strings.CutSuffix(parsed["K"], ".")
	if err != nil || !whole {
		return "", errors.New("cannot be read" + advice)
	}
	return value, nil
}

// An expander fills in the references of one file.
type expander struct {
	layers []layer // the highest first
	added  int     // bytes
}

func (e *expander) expand(value string) (expanded string, err error) {
	expanded = reference.ReplaceAllStringFunc(value, func(match string) string {
		text, known := lookUpName(e.layers, strings.Trim(match, hiddenDollar+"{}"))
		e.added += len(text)
		switch {
		case match == hiddenDollar:
			return "$"
		case match == hiddenDollar+"{" || match == hiddenDollar+"(":
			err = errors.New("has a substitution other than $NAME or ${NAME}" + advice)
		case e.added > maxFileSize:
			err = errors.New("takes the file's references past 1 MiB")
		case !known:
			err = cmp.Or(err, errUnsetName)
		default:
			return text
		}
		return ""
	})
	if err != nil {
		return "", err
	}
	return expanded, nil
}
