package logger_test

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"github.com/zero/zero/logger"
)

func TestOnlyTextOnATerminalIsColoured(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0) // a new one, which echoes what it is sent
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	fromPipe, toPipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer fromPipe.Close()
	defer toPipe.Close()

	for _, test := range []struct {
		to, from *os.File
		settings map[string]string
		coloured bool
	}{
		{terminal, terminal, nil, true},
		{terminal, terminal, map[string]string{"NO_COLOR": "1"}, false},
		{terminal, terminal, map[string]string{"LOG_FORMAT": "json"}, false},
		{toPipe, fromPipe, nil, false},
	} {
		log, err := logger.New(test.to, func(key string) string { return test.settings[key] })
		if err != nil {
			t.Fatal(err)
		}
		log.Info("hello")
		if line, err := bufio.NewReader(test.from).ReadString('\n'); err != nil || strings.Contains(line, "[36m") != test.coloured {
			t.Errorf("%s with %v got %q (%v)", test.to.Name(), test.settings, line, err)
		}
	}
}
