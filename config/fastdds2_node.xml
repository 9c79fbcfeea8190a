<?xml version="1.0" encoding="UTF-8"?>
<!-- The node's own profile for Fast DDS 2: fastdds_large_messages.xml, and a reader that asks at once
     for what a driver with little shared memory has lost. Fast DDS 3 spells that differently. -->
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
  <data_reader profile_name="prompt" is_default_profile="true">
    <times><heartbeatResponseDelay><sec>0</sec><nanosec>200000</nanosec></heartbeatResponseDelay></times>
  </data_reader>
</profiles>
