package main

import (
	"encoding/json"
	"net/http"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const storagePath = "/apis/storage.k8s.io/v1"

// withStorageClasses adds the one kind that add-ons create and the in-memory API server lacks.
func (g *gateway) withStorageClasses(api http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", api)
	mux.HandleFunc("GET "+storagePath, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, nil, metav1.APIResourceList{
			GroupVersion: storagev1.SchemeGroupVersion.String(),
			APIResources: []metav1.APIResource{
				{Name: "storageclasses", Kind: "StorageClass"},
				{Name: "volumeattachments", Kind: "VolumeAttachment"},
			},
		})
	})
	mux.HandleFunc("POST "+storagePath+"/storageclasses", func(w http.ResponseWriter, r *http.Request) {
		var class storagev1.StorageClass
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&class)
		if err == nil {
			err = g.cluster(r.Host).api.Create(r.Context(), &class)
		}
		answer(w, err, &class)
	})
	mux.HandleFunc("GET "+storagePath+"/storageclasses/{name}", func(w http.ResponseWriter, r *http.Request) {
		var class storagev1.StorageClass
		key := client.ObjectKey{Name: r.PathValue("name")}
		answer(w, g.cluster(r.Host).api.Get(r.Context(), key, &class), &class)
	})
	return mux
}

func answer(w http.ResponseWriter, err error, body any) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refusal, ok := err.(apierrors.APIStatus)
		if !ok {
			refusal = apierrors.NewBadRequest(err.Error())
		}
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		body = status
	}
	_ = json.NewEncoder(w).Encode(body)
}
