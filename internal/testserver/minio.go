//go:build linux

package testserver

import (
	"errors"
	"net/http"
	"path/filepath"
	"time"
)

// The root credentials of the server that [StartMinIO] runs, and its bucket.
const (
	MinIOAccessKey = "zero-test-access"
	MinIOSecretKey = "zero-test-secret"
	MinIOBucket    = "files"
)

// StartMinIO runs minio with the empty bucket [MinIOBucket]. It keeps its data across a restart.
func StartMinIO() (*Process, error) {
	p, err := NewProcess("minio")
	if err != nil {
		return nil, err
	}
	data := filepath.Join(p.Dir, "data")
	p.Args = []string{"minio", "server", "--quiet", "--address", p.Addr, data}
	p.Env = []string{
		"MINIO_ROOT_USER=" + MinIOAccessKey, "MINIO_ROOT_PASSWORD=" + MinIOSecretKey,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", // no second port, and no call to its makers
	}
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	p.Ready = func() error {
		response, err := client.Get("http://" + p.Addr + "/minio/health/cluster")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
	if err = p.Start(); err == nil {
		// On one drive, a directory is a bucket. Making it so keeps an S3 client out of this package.
		err = p.Command("mkdir", filepath.Join(data, MinIOBucket)).Run()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// MinIOSettings returns those that put an app's file store on p.
func MinIOSettings(p *Process) map[string]string {
	return map[string]string{
		"FILE_STORE_BACKEND": "s3", "S3_ENDPOINT": "http://" + p.Addr, "S3_BUCKET": MinIOBucket,
		"S3_ACCESS_KEY": MinIOAccessKey, "S3_SECRET_KEY": MinIOSecretKey,
	}
}
