package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	separatorsToUnderscores = strings.NewReplacer("-", "_", ".", "_")
	// padding is what echo, editors and templates leave around a value.
	padding = regexp.MustCompile(`^\s*\n|\s*\n\s*$`)
)

// readSecrets reads a directory that has one file for each key.
func readSecrets(dir string) (layer, error) {
	// Kubernetes updates all the files at once, by swapping this link. A new
	// user name must not be paired with the old password.
	link := filepath.Join(dir, "..data")
	for {
		before, _ := os.Readlink(link)
		secrets, err := readSecretFiles(dir)
		if after, _ := os.Readlink(link); after == before {
			return secrets, err
		}
	}
}

func readSecretFiles(dir string) (layer, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, withoutPath(err)
	}
	secrets, fileOf := layer{}, map[string]string{}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			continue
		}
		value, err := readSecret(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, withoutPath(err))
		}
		key := strings.ToUpper(separatorsToUnderscores.Replace(name))
		if other, taken := fileOf[key]; taken && secrets[key] != value {
			return nil, fmt.Errorf("the files %s and %s both set %s", other, name, key)
		}
		secrets[name], secrets[key], fileOf[key] = value, value, name
	}
	return secrets, nil
}

func readSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := readText(file)
	if !utf8.ValidString(text) {
		return "", errNotUTF8
	}
	return padding.ReplaceAllString(text, ""), err
}

// withoutPath keeps the value of SECRETS_DIR out of an error.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
