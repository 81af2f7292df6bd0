# DevStack sources this file once for each mode and phase.
# shellcheck shell=bash disable=SC2153

# shellcheck source=devstack/lib/magnum-capi-driver
source "$MAGNUM_CAPI_DIR/devstack/lib/magnum-capi-driver"

if is_service_enabled magnum-capi-driver; then
    case "$1 ${2:-}" in
    "stack install")
        echo_summary "Installing magnum-capi-driver"
        setup_develop "$MAGNUM_CAPI_DIR"
        magnum_capi_install_tools
        ;;
    # Magnum's plugin has just written magnum.conf, and starts the services in the next phase.
    "stack post-config")
        echo_summary "Configuring magnum-capi-driver"
        magnum_capi_start_management_cluster
        magnum_capi_configure
        ;;
    "stack extra")
        echo_summary "Adding a node image and a cluster template"
        magnum_capi_upload_image
        magnum_capi_create_template
        "$MAGNUM_BIN_DIR/magnum-capi-manage" --config-file "$MAGNUM_CONF" check
        ;;
    "stack test-config")
        if is_service_enabled tempest; then
            magnum_capi_configure_tempest
        fi
        ;;
    "unstack ")
        magnum_capi_stop_management_cluster
        ;;
    "clean ")
        magnum_capi_clean
        ;;
    esac
fi
