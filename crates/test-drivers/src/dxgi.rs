//! DXGI and DXCore.

use std::ffi::c_void;

use serde_json::Value;
use windows::Win32::{
    Foundation::{E_INVALIDARG, E_NOTIMPL, HMODULE, HWND, LUID},
    Graphics::{DXCore::*, Dxgi::*},
};
use windows_core::{BOOL, GUID, HRESULT, IUnknown, Interface, OutRef, Ref, Result, implement};

use crate::{digits, items, machine, number, start, text};

#[implement(IDXGIFactory1, IDXCoreAdapterFactory)]
struct Factory;

#[implement(IDXGIAdapter1, IDXCoreAdapter)]
struct Adapter(Value);

/// Methods that whichgpu must not need.
macro_rules! unimplemented_methods {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self $(, _: $type)*) -> Result<$result> { Err(E_NOTIMPL.into()) })*
    };
}

macro_rules! objects {
    ($($type:ty),*) => {$(
        impl IDXGIObject_Impl for $type {
            unimplemented_methods! {
                SetPrivateData(*const GUID, u32, *const c_void) -> ();
                SetPrivateDataInterface(*const GUID, Ref<IUnknown>) -> ();
                GetPrivateData(*const GUID, *mut u32, *mut c_void) -> ();
                GetParent(*const GUID, *mut *mut c_void) -> ();
            }
        }
    )*};
}

objects!(Factory_Impl, Adapter_Impl);

fn luid(adapter: &Value) -> LUID {
    LUID {
        LowPart: digits(&adapter["luid"]) as u32,
        HighPart: (digits(&adapter["luid"]) >> 32) as i32,
    }
}

impl IDXGIFactory_Impl for Factory_Impl {
    unimplemented_methods! {
        EnumAdapters(u32) -> IDXGIAdapter;
        MakeWindowAssociation(HWND, DXGI_MWA_FLAGS) -> ();
        GetWindowAssociation() -> HWND;
        CreateSoftwareAdapter(HMODULE) -> IDXGIAdapter;
    }

    fn CreateSwapChain(
        &self,
        _: Ref<IUnknown>,
        _: *const DXGI_SWAP_CHAIN_DESC,
        _: OutRef<IDXGISwapChain>,
    ) -> HRESULT {
        E_NOTIMPL
    }
}

impl IDXGIFactory1_Impl for Factory_Impl {
    fn EnumAdapters1(&self, index: u32) -> Result<IDXGIAdapter1> {
        let adapter = items(&machine()["dxgi"]).get(index as usize).cloned();
        Ok(Adapter(adapter.ok_or(DXGI_ERROR_NOT_FOUND)?).into())
    }

    fn IsCurrent(&self) -> BOOL {
        true.into()
    }
}

impl IDXGIAdapter_Impl for Adapter_Impl {
    unimplemented_methods! {
        EnumOutputs(u32) -> IDXGIOutput;
        GetDesc() -> DXGI_ADAPTER_DESC;
        CheckInterfaceSupport(*const GUID) -> i64;
    }
}

impl IDXGIAdapter1_Impl for Adapter_Impl {
    fn GetDesc1(&self) -> Result<DXGI_ADAPTER_DESC1> {
        let field = |name| number(&self.0[name]);
        let mut description = DXGI_ADAPTER_DESC1 {
            // Wine leaves garbage after the terminator.
            Description: [u16::from(b'#'); 128],
            VendorId: field("vendor_id") as u32,
            DeviceId: field("device_id") as u32,
            DedicatedVideoMemory: field("dedicated_video_bytes") as usize,
            SharedSystemMemory: field("shared_system_bytes") as usize,
            AdapterLuid: luid(&self.0),
            Flags: 2 * field("software") as u32,
            ..Default::default()
        };
        description
            .Description
            .iter_mut()
            .zip(text(&self.0["name"]).encode_utf16().chain([0]))
            .for_each(|(out, unit)| *out = unit);
        Ok(description)
    }
}

impl IDXCoreAdapterFactory_Impl for Factory_Impl {
    unimplemented_methods! {
        CreateAdapterList(u32, *const GUID, *const GUID, *mut *mut c_void) -> ();
        RegisterEventNotification(Ref<IUnknown>, DXCoreNotificationType, PFN_DXCORE_NOTIFICATION_CALLBACK, *const c_void) -> u32;
        UnregisterEventNotification(u32) -> ();
    }

    fn GetAdapterByLuid(
        &self,
        wanted: *const LUID,
        interface: *const GUID,
        out: *mut *mut c_void,
    ) -> Result<()> {
        let adapter =
            items(&machine()["dxgi"]).iter().find(|it| luid(it) == unsafe { *wanted }).cloned();
        unsafe { IDXCoreAdapter::from(Adapter(adapter.ok_or(E_INVALIDARG)?)).query(interface, out) }
            .ok()
    }

    fn IsNotificationTypeSupported(&self, _: DXCoreNotificationType) -> bool {
        false
    }
}

impl IDXCoreAdapter_Impl for Adapter_Impl {
    unimplemented_methods! {
        GetPropertySize(DXCoreAdapterProperty) -> usize;
        QueryState(DXCoreAdapterState, usize, *const c_void, usize, *mut c_void) -> ();
        SetState(DXCoreAdapterState, usize, *const c_void, usize, *const c_void) -> ();
        GetFactory(*const GUID, *mut *mut c_void) -> ();
    }

    fn IsPropertySupported(&self, property: DXCoreAdapterProperty) -> bool {
        property.0 == 12 && self.0["dxcore_integrated"].is_boolean()
    }

    fn GetProperty(
        &self,
        property: DXCoreAdapterProperty,
        size: usize,
        out: *mut c_void,
    ) -> Result<()> {
        assert!(self.IsPropertySupported(property) && size == 1);
        unsafe { *out.cast::<bool>() = self.0["dxcore_integrated"] == true };
        Ok(())
    }

    fn IsValid(&self) -> bool {
        true
    }

    fn IsAttributeSupported(&self, _: *const GUID) -> bool {
        false
    }

    fn IsQueryStateSupported(&self, _: DXCoreAdapterState) -> bool {
        false
    }

    fn IsSetStateSupported(&self, _: DXCoreAdapterState) -> bool {
        false
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn CreateDXGIFactory1(
    interface: *const GUID,
    out: *mut *mut c_void,
) -> HRESULT {
    start("dxgi");
    IDXGIFactory1::from(Factory).query(interface, out)
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn DXCoreCreateAdapterFactory(
    interface: *const GUID,
    out: *mut *mut c_void,
) -> HRESULT {
    IDXCoreAdapterFactory::from(Factory).query(interface, out)
}
