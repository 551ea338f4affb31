package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// godotenv parses each assignment, behind a guard. Alone it misreads comments
// and closing quotes, expands unknown names to nothing, and quotes the file in
// its errors.

// maxFileSize bounds a file's text, and again what its references expand to.
const maxFileSize = 1 << 20

// gap stands, in what godotenv is given, for text that it must not interpret.
const gap = "\x00"

const blank = `[\t\v\f\p{Zs}]`

var (
	environmentName = regexp.MustCompile(`^[\w.-]{1,64}$`)

	ignoredLine = regexp.MustCompile(`^` + blank + `*(?:#.*)?(?:\n|$)`)
	keyPart     = regexp.MustCompile(`^` + blank + `*(?:export` + blank + `+)?([A-Za-z_][\w.]*)` + blank + `*=`)
	quotedValue = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'[^']*')`)
	comment     = regexp.MustCompile(blank + `#`)

	bareSpecial   = regexp.MustCompile(`\\\$|\$(?:\{\w+\}|\w+|[{(])?`)
	quotedSpecial = regexp.MustCompile(`(?s:\\.)|` + bareSpecial.String())
)

// A layer holds the values of one source. A key set to nothing is present.
type layer map[string]string

// An envFile is a file being read, with the layers that its references see.
type envFile struct {
	process, values, below layer
	expanded               int // bytes
}

func readFile(path string, process, below layer) (layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	values, err := parse(file, process, below)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

func parse(source io.Reader, process, below layer) (layer, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, errors.New("is larger than 1 MiB")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.Contains(text, gap) {
		return nil, errors.New("holds NUL bytes; save it as UTF-8")
	}

	file := envFile{process: process, values: layer{}, below: below}
	for rest := text; rest != ""; {
		after, err := file.statement(rest)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		rest = after
	}
	return file.values, nil
}

// statement reads the comment, blank line or assignment that text starts with.
func (f *envFile) statement(text string) (rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if ignoredLine.MatchString(line) {
		return rest, nil
	}
	head := keyPart.FindStringSubmatch(line)
	if head == nil {
		return "", errors.New("expected KEY=value, with a key of letters, digits, dots and underscores")
	}
	key := head[1]
	quote, body, rest, err := cutValue(text[len(head[0]):])
	if err == nil {
		f.values[key], err = f.evaluate(key, quote, body)
	}
	if err != nil {
		return "", fmt.Errorf("%s %w", key, err)
	}
	return rest, nil
}

// cutValue splits off the value that text starts with, dropping its comment.
func cutValue(text string) (quote, body, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	value := strings.TrimSpace(line)
	switch first, _ := utf8.DecodeRuneInString(value); first {
	case '"', '\'':
		text = text[strings.IndexRune(text, first):]
		quoted := quotedValue.FindString(text)
		if quoted == "" {
			return "", "", "", errors.New("has no closing quote")
		}
		line, rest, _ = strings.Cut(text[len(quoted):], "\n")
		if !ignoredLine.MatchString(line) {
			return "", "", "", errors.New("has text after its closing quote, or lacks that quote")
		}
		return quoted[:1], quoted[1 : len(quoted)-1], rest, nil
	case '“', '”', '„', '‘', '’', '`':
		return "", "", "", errors.New(`starts with a curly quote or a backtick; put the value in plain ' or " quotes`)
	}
	return "", strings.TrimSpace(comment.Split(line, 2)[0]), rest, nil
}

// evaluate has godotenv parse one assignment with gaps for its references,
// then fills them in, so that what they expand to is never parsed.
func (f *envFile) evaluate(key, quote, body string) (string, error) {
	if !utf8.ValidString(body) {
		return "", errors.New("is not valid UTF-8; save the file as UTF-8")
	}
	var fillings []string
	var fault error
	leaveGap := func(special string) string {
		switch special {
		case `\n`, `\r`, `\"`, `\\`:
			return special
		}
		filling, err := f.expand(special)
		fillings, fault = append(fillings, filling), cmp.Or(fault, err)
		return gap
	}
	switch quote {
	case "":
		body = bareSpecial.ReplaceAllStringFunc(body, leaveGap)
	case `"`:
		body = quotedSpecial.ReplaceAllStringFunc(body, leaveGap)
	}
	if fault != nil {
		return "", fault
	}

	// A last, empty gap keeps godotenv from trimming or escaping the value's end.
	fillings = append(fillings, "")
	parsed, err := godotenv.Unmarshal(key + "=" + quote + body + gap + quote)
	pieces := strings.Split(parsed[key], gap)
	if err != nil || len(pieces) != len(fillings)+1 {
		return "", errors.New("cannot be read; put the value in single quotes")
	}
	var value strings.Builder
	for i, filling := range fillings {
		value.WriteString(pieces[i])
		value.WriteString(filling)
	}
	return value.String(), nil
}

// expand returns what a reference or an escape stands for. Its errors leave
// out the name referred to, which may be the tail of a password.
func (f *envFile) expand(special string) (string, error) {
	const advice = "; to keep the text as it is, put the value in single quotes"
	switch {
	case special == "$" || special == `\$`:
		return "$", nil
	case special == "${" || special == "$(":
		return "", errors.New("has a substitution other than $NAME or ${NAME}" + advice)
	case special[0] == '\\':
		return "", errors.New(`has an escape other than \n, \r, \", \\ or \$` + advice)
	}
	name := strings.Trim(special, "${}")
	value, known := "", false
	for _, values := range []layer{f.process, f.values, f.below} {
		if found, ok := values[name]; ok {
			value, known = cmp.Or(value, found), true
		}
	}
	if !known {
		return "", errors.New("has a $ before a name that is not set" + advice)
	}
	if f.expanded += len(value); f.expanded > maxFileSize {
		return "", errors.New("takes the file's references past 1 MiB")
	}
	return value, nil
}
