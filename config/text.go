package config

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a file's text, and again what its references expand to.
const maxFileSize = 1 << 20

var errNotUTF8 = errors.New("is not valid UTF-8; save the file as UTF-8")

// readText returns a file's text with no byte order mark, and \n for each line ending.
func readText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > maxFileSize:
		return "", errors.New("is larger than 1 MiB")
	case strings.Contains(text, "\x00"):
		return "", errors.New("holds NUL bytes; save it as UTF-8")
	default:
		return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
	}
}
