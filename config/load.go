package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

const secretsDirKey = "SECRETS_DIR"

var environmentName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// A layer holds the values of one source. A key set to nothing is present.
type layer map[string]string

// lookUpName returns the first value of name that is not empty, and whether any layer has the name.
func lookUpName(layers []layer, name string) (value string, known bool) {
	for _, values := range layers {
		found, ok := values[name]
		value, known = cmp.Or(value, found), known || ok
	}
	return value, known
}

// Load reads the process environment as it is now, over the files in
// SECRETS_DIR, over dir/.<APP_ENV>.env, over dir/.env. A missing .env file is
// no error, and an empty value falls through to the layer below.
func Load(dir string) (*Config, error) {
	process := layer{}
	for _, entry := range os.Environ() {
		if key, value, _ := strings.Cut(entry, "="); key != "" {
			process[key] = value
		}
	}
	config, err := load(cmp.Or(dir, "."), process)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return config, nil
}

func load(dir string, process layer) (*Config, error) {
	secretsDir := process[secretsDirKey]
	if secretsDir == "" {
		// A file may both name the directory and refer to its secrets, so it is read twice.
		config, err := loadEnvFiles(dir, process)
		if config == nil || config.Get(secretsDirKey) == "" {
			return config, err
		}
		secretsDir = config.Get(secretsDirKey)
	}
	above, err := readSecrets(secretsDir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", secretsDirKey, err)
	}
	for key, value := range process {
		above[key] = cmp.Or(value, above[key])
	}
	config, err := loadEnvFiles(dir, above)
	if err != nil {
		return nil, err
	}
	if config.Get(secretsDirKey) != secretsDir {
		return nil, errors.New(secretsDirKey + " must not depend on a file in that directory")
	}
	config.files = append(config.files, File{Path: secretsDir, Found: true})
	return config, nil
}

// loadEnvFiles stacks above on the .env files. With errUnsetName it still returns the other values.
func loadEnvFiles(dir string, above layer) (config *Config, unset error) {
	var files []File
	read := func(name string, below layer) (layer, error) {
		// Not filepath.Join, so that messages spell dir as the caller did.
		path := strings.TrimSuffix(dir, "/") + "/" + name
		values, err := readEnvFile(path, above, below)
		missing := errors.Is(err, fs.ErrNotExist)
		files = append(files, File{Path: path, Found: !missing})
		if errors.Is(err, errUnsetName) {
			unset = cmp.Or(unset, err)
		} else if err != nil && !missing {
			return nil, err
		}
		return values, nil
	}

	base, err := read(".env", nil)
	if err != nil {
		return nil, err
	}
	var overlay layer
	if env := strings.TrimSpace(cmp.Or(above["APP_ENV"], base["APP_ENV"])); env != "" {
		if !environmentName.MatchString(env) {
			return nil, errors.New("APP_ENV names a file, so it must be at most 64 letters, digits, dots, dashes and underscores")
		}
		name := "." + env + ".env"
		if overlay, err = read(name, base); err != nil {
			return nil, err
		}
		if overlay == nil {
			if err := checkLetterCase(dir, name); err != nil {
				return nil, err
			}
		}
	}
	config = merge(base, overlay, above)
	config.files = files
	return config, unset
}

func readEnvFile(path string, above, below layer) (layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	values, err := parse(file, above, below)
	if err != nil {
		return values, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// checkLetterCase refuses a missing overlay that macOS and Windows would have
// found, since the app would start here without the settings it has there.
func checkLetterCase(dir, missing string) error {
	entries, _ := os.ReadDir(dir) // the directory may be missing too
	for _, entry := range entries {
		if name := entry.Name(); name != missing && strings.EqualFold(name, missing) {
			return fmt.Errorf("APP_ENV differs in letter case from the file %s in %s", name, dir)
		}
	}
	return nil
}
