// Package config reads settings from the process environment, a directory of
// secrets and layered .env files. It never writes the process environment, and
// no error of it quotes a value.
package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zero/zero/internal/setting"
)

// A Config is a fixed set of values, made by [Load] or [FromMap]. A key whose
// value is empty counts as unset. A Config is safe for concurrent use, and
// printing one shows no value.
type Config struct {
	// A function, because fmt would print a map held in another type's private
	// field without asking Format.
	get   func(key string) string
	keys  []string
	files []File
}

// A File is a .env file, or the directory of secrets, that [Load] looked for.
type File struct {
	Path  string
	Found bool
}

// FromMap returns a Config of a copy of values alone: it reads neither files
// nor the process environment.
func FromMap(values map[string]string) *Config {
	return merge(values)
}

// merge stacks layers, the lowest first.
func merge(layers ...layer) *Config {
	merged := layer{}
	for _, values := range layers {
		for key, value := range values {
			if value != "" {
				merged[key] = value
			}
		}
	}
	return &Config{
		get:  func(key string) string { return merged[key] },
		keys: slices.Sorted(maps.Keys(merged)),
	}
}

// Get returns the value of key, or "" if it is unset.
func (c *Config) Get(key string) string {
	if c.get == nil {
		return ""
	}
	return c.get(key)
}

// String returns the value of key, or fallback if it is unset.
func (c *Config) String(key, fallback string) string {
	return cmp.Or(c.Get(key), fallback)
}

// Int reads a decimal whole number. Like every typed look-up, it returns
// fallback if key is unset, and fallback with an error that names key if the
// value does not parse.
func (c *Config) Int(key string, fallback int) (int, error) {
	r := setting.NewReader(c.Get)
	n := r.Int(key, fallback, math.MinInt, setting.Unbounded)
	return n, r.Err()
}

// Bool reads true, yes, on or 1, or false, no, off or 0, in any letter case.
func (c *Config) Bool(key string, fallback bool) (bool, error) {
	r := setting.NewReader(c.Get)
	b := r.Bool(key, fallback)
	return b, r.Err()
}

// Float reads a finite number such as 0.25.
func (c *Config) Float(key string, fallback float64) (float64, error) {
	return lookUp(c, key, fallback, "a number such as 0.25", func(text string) (float64, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	})
}

// Duration reads the syntax of [time.ParseDuration], such as 250ms or 1h30m.
func (c *Config) Duration(key string, fallback time.Duration) (time.Duration, error) {
	return lookUp(c, key, fallback, "a duration with a unit, such as 250ms or 1h30m", func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil
	})
}

func lookUp[T float64 | time.Duration](c *Config, key string, fallback T, want string, parse func(string) (T, bool)) (T, error) {
	r := setting.NewReader(c.Get)
	value := setting.Read(r, key, fallback, want, parse)
	return value, r.Err()
}

// List reads a comma list, dropping spaces round each item and empty items.
func (c *Config) List(key string) []string {
	return setting.NewReader(c.Get).List(key)
}

// Require returns an error that names every one of keys that is unset or blank.
func (c *Config) Require(keys ...string) error {
	var missing []string
	for _, key := range keys {
		if strings.TrimSpace(c.Get(key)) == "" && !slices.Contains(missing, key) {
			missing = append(missing, key)
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("required configuration is not set: %s", strings.Join(missing, ", "))
}

// Keys returns the keys that have a value, sorted.
func (c *Config) Keys() []string { return slices.Clone(c.keys) }

// Files returns the files that [Load] looked for, the lowest layer first.
func (c *Config) Files() []File { return slices.Clone(c.files) }

// Format prints the number of keys, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "config.Config(%d keys)", len(c.keys))
}
