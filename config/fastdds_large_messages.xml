<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS shares 512 KB between processes, less than one image. This gives a publisher 32 MB. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_shared_memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
