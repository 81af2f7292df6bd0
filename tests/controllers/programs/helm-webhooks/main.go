// Command helm-webhooks serves the Helm add-on provider's admission webhooks without its
// controllers, which would need a chart repository.
package main

import (
	"errors"
	"flag"
	"log"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	addonsv1 "sigs.k8s.io/cluster-api-addon-provider-helm/api/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	var server webhook.Options
	flag.IntVar(&server.Port, "webhook-port", 0, "port of the webhook server")
	flag.StringVar(&server.CertDir, "webhook-cert-dir", "", "folder with tls.crt and tls.key")
	flag.Parse()
	ctrl.SetLogger(klog.Background())

	scheme := runtime.NewScheme()
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:        scheme,
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(server),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(
		addonsv1.AddToScheme(scheme),
		(&addonsv1.HelmChartProxy{}).SetupWebhookWithManager(manager),
		(&addonsv1.HelmReleaseProxy{}).SetupWebhookWithManager(manager),
	); err != nil {
		log.Fatal(err)
	}
	log.Fatal(manager.Start(ctrl.SetupSignalHandler()))
}
