# shellcheck shell=sh
# Which GPUs a program on this host would see.

# Sets $gpus to one word for each, such as nvidia/cc80 or amd/gfx90a.
probe_gpus() {
    # Set for a moment by activate(), so that one login asks a slow driver only once.
    if [ -n "${__ARCHSTACK_PROBED_GPUS:-}" ]; then
        gpus=${__ARCHSTACK_PROBED_GPUS#gpus:}
        return
    fi
    gpus=
    probe_nvidia
    probe_amd
}

# Narrows $devices, words of the form <id>=<target>, to the comma-separated indexes and id prefixes in $1.
# Like the GPU runtimes, it stops at the first entry that names no device.
keep_visible() {
    visible='' entries=$1,
    while [ -n "$entries" ]; do
        entry=${entries%%,*} entries=${entries#*,}
        entry=${entry# } index=0 match=''
        for device in $devices; do
            case $entry in
            "$index") match=$device ;;
            GPU-?*) case $device in "$entry"*) match=$device ;; esac ;;
            esac
            index=$((index + 1))
        done
        [ -n "$match" ] || break
        visible="$visible $match"
    done
    devices=$visible
}

add_devices() {
    for device in $devices; do
        gpus="$gpus ${device#*=}"
        record gpu_device "${device%%=*}" "${device#*=}"
    done
}

# Prints each GPU's id and its field $1 as nvidia-smi gives them, then "status N" if it ended in time.
# A process stuck in the driver cannot be killed, so nothing waits for it: the deadline is on its reader.
ask_nvidia_smi() {
    {
        (
            command -p timeout -s KILL "$gpu_timeout" nvidia-smi --query-gpu="uuid,$1" --format=csv,noheader
            printf '\nstatus %s\n' $?
        ) </dev/null 2>&1 &
    } | command -p timeout "$gpu_timeout" cat
}

probe_nvidia() {
    command -v nvidia-smi >/dev/null || return 0
    gpu_timeout=${ARCHSTACK_GPU_TIMEOUT:-1.5}
    case $gpu_timeout in
    *[!0-9.]* | *.*.* | .) fail "ARCHSTACK_GPU_TIMEOUT=$gpu_timeout is not a number of seconds; correct or unset it" ;;
    esac
    answer=$(ask_nvidia_smi compute_cap 2>/dev/null)
    case $answer in
    *'"compute_cap" is not a valid field'*)
        record gpu_reason "NVIDIA's driver is too old to report a compute capability, so it is inferred from the \
GPU's name; programs that were built with CUDA 12 need driver 525 or later"
        answer=$(ask_nvidia_smi name 2>/dev/null)
        ;;
    esac
    case $answer in
    *"${newline}status 0") ;;
    *"${newline}status 137") answer= ;;
    *"${newline}status "*)
        record gpu_reason "nvidia-smi failed with status ${answer##* }: ${answer%%"$newline"*}"
        return
        ;;
    *) answer= ;;
    esac
    if [ -z "$answer" ]; then
        notice "nvidia-smi did not answer within $gpu_timeout s, so GPU modules are off; ARCHSTACK_GPU_TIMEOUT allows more"
        return
    fi

    devices='' rows=$answer
    while [ "${rows#*"$newline"}" != "$rows" ]; do
        row=${rows%%"$newline"*} rows=${rows#*"$newline"}
        case $row in
        GPU-*', '[1-9].[0-9] | GPU-*', '[1-9][0-9].[0-9])
            capability=${row##* }
            devices="$devices ${row%%[, ]*}=nvidia/cc${capability%.*}${capability#*.}"
            ;;
        # Drivers that lack compute_cap know no GPU after these.
        GPU-*', '*V100* | GPU-*', '*'TITAN V') devices="$devices ${row%%,*}=nvidia/cc70" ;;
        GPU-*', '*' T4' | GPU-*', '*'RTX 20'[678]0* | GPU-*', Quadro RTX '*) devices="$devices ${row%%,*}=nvidia/cc75" ;;
        GPU-*', '*A100 | GPU-*', '*A100[-\ ]* | GPU-*', '*A30) devices="$devices ${row%%,*}=nvidia/cc80" ;;
        GPU-*', '*A[14]0 | GPU-*', '*A10G | GPU-*', '*A16 | GPU-*', '*'RTX A'[1-6]* | GPU-*', '*'RTX 30'[5-9]0*)
            devices="$devices ${row%%,*}=nvidia/cc86"
            ;;
        *', '*) devices="$devices ${row%%[, ]*}=nvidia/unknown" ;;
        esac
    done
    if [ -z "$devices" ]; then
        record gpu_reason "nvidia-smi listed no GPU: ${answer%%"$newline"*}"
        return
    fi
    # A MIG instance's name does not say which GPU it is on, so all of them count.
    case ${CUDA_VISIBLE_DEVICES-MIG-} in
    MIG-*) ;;
    *) keep_visible "$CUDA_VISIBLE_DEVICES" ;;
    esac
    [ -n "$devices" ] || record gpu_reason "CUDA_VISIBLE_DEVICES hides every NVIDIA GPU"
    add_devices
}

probe_amd() {
    nodes=${ARCHSTACK_KFD_TOPOLOGY:-/sys/class/kfd/kfd/topology}/nodes
    devices='' node=0
    while [ -d "$nodes/$node" ]; do
        gfx=0 unique_id=0 render_minor=0
        # The kernel refuses to show a GPU that the job's control group may not use.
        while read -r key value; do
            case $value in '' | *[!0-9]*) continue ;; esac
            case $key in
            gfx_target_version) gfx=$value ;;
            unique_id) unique_id=$value ;;
            drm_render_minor) render_minor=$value ;;
            esac
        done 2>/dev/null <"$nodes/$node/properties"
        # CPU nodes have version 0. The others count major, minor and stepping in pairs of decimal digits.
        if [ "$gfx" -gt 0 ]; then
            devices="$devices $(printf 'GPU-%016x/renderD%d=amd/gfx%d%x%x' "$unique_id" "$render_minor" \
                $((gfx / 10000)) $((gfx / 100 % 100)) $((gfx % 100)))"
        fi
        node=$((node + 1))
    done
    [ -n "$devices" ] || return 0
    [ -z "${ROCR_VISIBLE_DEVICES+set}" ] || keep_visible "$ROCR_VISIBLE_DEVICES"
    # HIP numbers what the runtime below it left visible.
    hip_visible=${HIP_VISIBLE_DEVICES:-${CUDA_VISIBLE_DEVICES:-}}
    [ -z "$hip_visible" ] || keep_visible "$hip_visible"
    [ -n "$devices" ] || record gpu_reason "the *_VISIBLE_DEVICES variables hide every AMD GPU"
    add_devices
}
