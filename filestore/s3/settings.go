// Package s3 is the file store's backend for Amazon S3 and for servers that speak
// its protocol, such as MinIO.
//
//	files, err := filestore.Open(app, filestore.Local(), s3.Backend())
package s3

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/filestore"
	"github.com/zero/zero/filestore/internal/driver"
	"github.com/zero/zero/internal/backend"
	"github.com/zero/zero/internal/clienttls"
)

// attempts is how often a request is tried. minio-go's ten would outlast a handler.
const attempts = 3

// Backend returns the backend "s3", which keeps files in S3_BUCKET.
func Backend() filestore.Backend {
	return filestore.Backend(driver.NewBackend(backend.Choice{
		Names:   []string{"s3"},
		EnvVars: []string{"S3_BUCKET", "S3_REGION", "S3_ENDPOINT", "S3_ACCESS_KEY", "S3_SECRET_KEY", "S3_CREDENTIALS"},
	}, open))
}

func open(app *zero.App) (driver.Driver, error) {
	settings := app.Config.Reader()
	b := &bucket{
		name:         settings.String("S3_BUCKET", ""),
		partSize:     settings.Int("S3_PART_SIZE_MB", 8, 5, 1024) << 20,
		timeout:      settings.Millis("S3_TIMEOUT_MS", 5*time.Second, time.Millisecond),
		startTimeout: settings.Millis("S3_START_TIMEOUT_MS", 30*time.Second, 0),
		logger:       app.Logger,
		unaborted:    make(chan upload, maxUnaborted),
	}
	if s3utils.CheckValidBucketName(b.name) != nil {
		settings.Fail("S3_BUCKET", "must be set to the name of a bucket")
	}
	region := settings.String("S3_REGION", "us-east-1")
	endpoint := readEndpoint(settings, region)
	creds := readCredentials(settings, region)
	const caVariable = "S3_TLS_CA_FILE"
	ca := clienttls.File{Variable: caVariable, Path: settings.String(caVariable, "")}
	tlsConfig := clienttls.Files{CA: ca}.Config(settings, app.Logger)
	err := settings.Err()
	if err != nil {
		return nil, err
	}
	if b.transport, err = newTransport(app.Config.Get, tlsConfig, b.timeout); err != nil {
		return nil, err
	}
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", Region: region, Transport: b.transport, MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("S3_ENDPOINT: %w", err)
	}
	return b, nil
}

func readEndpoint(settings *config.Reader, region string) *url.URL {
	endpoint, err := url.Parse(settings.String("S3_ENDPOINT", "https://s3."+region+".amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" ||
		endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.RawQuery != "" {
		settings.Fail("S3_ENDPOINT", "must be an http or https URL with only a host and a port")
	}
	return endpoint
}

func readCredentials(settings *config.Reader, region string) *credentials.Credentials {
	accessKey, secretKey := settings.String("S3_ACCESS_KEY", ""), settings.Secret("S3_SECRET_KEY")
	usesChain := settings.Choice("S3_CREDENTIALS", "static", "static", "aws") == "aws"
	for _, credential := range [][2]string{{"S3_ACCESS_KEY", accessKey}, {"S3_SECRET_KEY", secretKey}} {
		if isSet := credential[1] != ""; isSet == usesChain {
			settings.Fail(credential[0], "must be set when S3_CREDENTIALS is static, and only then")
		}
	}
	if usesChain {
		return awsChain(region)
	}
	return credentials.NewStaticV4(accessKey, secretKey, settings.Secret("S3_SESSION_TOKEN"))
}
