//go:build linux

package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// StartMosquitto runs Mosquitto, with lines added to its configuration. It lets
// anyone in, and saves its data when it is stopped with SIGTERM.
func StartMosquitto(lines ...string) (*Process, error) {
	return startPrepared("mosquitto", func(p *Process) error {
		file := filepath.Join(p.Dir, "mosquitto.conf")
		text := fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous true\npersistence true\npersistence_location %s/\n%s\n", p.Port, p.Dir, strings.Join(lines, "\n"))
		p.Args = []string{"mosquitto", "-c", file}
		return os.WriteFile(file, []byte(text), 0o644)
	})
}
